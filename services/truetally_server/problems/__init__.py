"""Recent rejections and conflicts, for admins whose senders never read an answer."""
