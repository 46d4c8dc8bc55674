"""Each kind of input, as columns and rows. A source plans and runs nothing."""
