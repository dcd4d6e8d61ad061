.PHONY: test-pretrained

# Downloads three models from Hugging Face, so it is not part of `make test`.
test-pretrained: setup-dev
	$(PYTHON) -m pytest -q -s tests/integrations/pretrained.py
