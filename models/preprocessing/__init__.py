"""The transformations between a history and a learner: features and scaling."""
