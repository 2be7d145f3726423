"""What `truetally demo` fills its server with. All of it is synthetic."""
