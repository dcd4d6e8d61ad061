# Whole models under `patch`. See docs/models.md.
.PHONY: test-families test-denoisers test-pretrained bench-training bench-models bench-step

test-families: setup-dev
	$(PYTEST) --quiet tests/integrations/every_family.py

test-denoisers: setup-dev
	$(PYTEST) --quiet tests/integrations/every_denoiser.py

# These two download models from Hugging Face, so they are not part of `make test`.
test-pretrained: setup-dev
	$(PYTHON) -m pytest --quiet --capture=no tests/integrations/pretrained.py
	$(PYTHON) examples/finetune_trl.py

bench-training: setup-dev
	$(PYTHON) -m benchmarks.training --write-docs

bench-step: setup-dev
	$(PYTHON) -m benchmarks.step --write-docs

bench-models: setup-dev
	$(PYTHON) -m benchmarks.models.traffic --write-docs
	$(PYTHON) -m benchmarks.models --write-docs
