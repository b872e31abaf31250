"""What is done with a finished run or its data: predicting, exporting, saving, checking and forgetting."""
