.PHONY: test-verl

# verl, and only what it needs to import. Their own requirements would bring another torch.
VERL_PACKAGES := verl==0.9.1 megatron-core==0.16.1 ray==2.61.0 tensordict==0.10.0 \
    omegaconf==2.4.0 codetiming==1.4.0 cloudpickle==3.1.3 msgpack==1.2.4 orjson==3.13.0 pyvers==0.2.3

build/verl/installed: mk/verl.mk | $(VENV)/created
	rm -rf $(@D)
	$(PIP_INSTALL) --no-deps --target $(@D) $(VERL_PACKAGES)
	touch $@

test-verl: setup-dev build/verl/installed
	PYTHONPATH=$(abspath build/verl) $(PYTEST) --quiet tests/integrations/against_verl.py
