# A model is handed only what was known at each forecast's origin.
name: causal
