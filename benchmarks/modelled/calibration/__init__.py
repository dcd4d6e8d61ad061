"""The timing model beside Huawei's published hardware timings."""
