"""The vendor's operators as Huawei measured them on real NPUs, and the model's error on them."""
