//! The API server, and its client.

codes! {
    CONFIG = "server.config", Input, "The server has no way to tell who is calling, or cannot use its configuration, token file, certificate or address.";
    POLICY = "server.policy", Input, "A policy file cannot be parsed. The server does not start with it; one that is running keeps its old policy.";
    BAD_REQUEST = "server.bad-request", Input, "A request has a malformed query or body.";
    DENIED = "server.denied", Failure, "The server did not accept the token, or its policy does not let this user do that.";
    UNAVAILABLE = "server.unavailable", Failure, "The server or its Keystone did not answer, is busy, or broke off. A run that had begun goes on.";
    FAILED = "server.failed", Failure, "The server reported a failure that has no code here, as Armada's own server does. The message is the server's.";
}
