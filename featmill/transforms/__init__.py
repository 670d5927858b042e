"""What is learnt from the training rows: imputing, outliers, encoding and scaling."""
