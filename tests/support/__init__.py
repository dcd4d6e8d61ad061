"""What the tests share: backends, inputs, float64 references and the accuracy bounds."""
