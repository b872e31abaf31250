"""A module for each rule, with the function of its name. `kinds` says what each reads and measures."""
