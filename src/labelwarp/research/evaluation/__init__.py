"""What both tasks measure and record of a trained model."""
