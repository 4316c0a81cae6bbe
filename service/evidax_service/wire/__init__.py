"""Jobs and results as protobuf messages, for the server and the clients alike."""
