"""Cox regression with one ridge penalty a block, chosen by the evidence."""
