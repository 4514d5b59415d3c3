"""What `forecast` derives from the base forecast: baskets, scenarios and touch probabilities."""
