//! Downloads and registries.

codes! {
    BAD_ADDRESS = "net.bad-address", Input, "A URL, a proxy or an `oci://` address is malformed.";
    CA_BUNDLE = "net.ca-bundle", Input, "The CA bundle cannot be read, or holds no PEM certificate.";
    UNREACHABLE = "net.unreachable", Input, "A server did not answer, broke off or kept failing, although the request was repeated. Check the address and the proxy settings.";
    CERTIFICATE = "net.certificate", Input, "A server's TLS certificate is not trusted. Give its authority with `--ca-bundle`.";
    DENIED = "net.denied", Input, "A server wants credentials, or refused those given. A URL takes `user:password@`; a registry takes Helm's or Docker's login.";
    NOT_FOUND = "net.not-found", Input, "The server has nothing at that address, tag or digest.";
    REFUSED = "net.refused", Input, "A server rejected the request, or gave an answer that makes no sense.";
    TOO_LARGE = "net.too-large", Input, "A download is larger than its limit.";
    WRONG_DIGEST = "net.wrong-digest", Input, "A registry served other bytes than the digest names. Nothing from it was used.";
    SCRATCH = "net.scratch", Input, "A download could not be kept in the temporary folder. Free some space, or point `TMPDIR` elsewhere.";
    CREDENTIALS = "net.credentials", Warning, "Helm's or Docker's login for a registry could not be read, so it is not used.";
}
