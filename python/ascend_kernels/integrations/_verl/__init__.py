"""The parts of `integrations.verl`. Importing them changes nothing."""
