"""What the commands for exports, receipts and statements share."""
