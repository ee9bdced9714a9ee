//! Plugin folders, and signed bundles of them.

codes! {
    UNREADABLE = "bundle.unreadable", Input, "A plugin folder or one of its files is missing, cannot be read or is too large.";
    LINK = "bundle.link", Input, "A link leads out of a bundle's folder. Copy the file in instead.";
    BAD_LOCK = "bundle.bad-lock", Input, "`plugins.lock` is missing or malformed. `plugin lock` writes one.";
    LOCK_VERSION = "bundle.lock-version", Input, "`plugins.lock` is in a format that only a later armada-run reads.";
    MISMATCH = "bundle.mismatch", Input, "A plugin was added, removed, renamed or changed since `plugins.lock` was written. Restore it, or review the change, then lock and sign again.";
    UNSIGNED = "bundle.unsigned", Input, "A bundle has no `plugins.lock.sig`. `plugin sign` writes one.";
    BAD_SIGNATURE = "bundle.bad-signature", Input, "`plugins.lock.sig` is malformed, or is not a key's signature of a file. Keyless signatures and attestations are not supported.";
    UNTRUSTED = "bundle.untrusted", Input, "No trusted key signed this `plugins.lock`: another key did, or the lock has changed since. Where `ARMADA_RUN_TRUST` is set, `--trust` can only choose among its keys.";
    NEEDS_TRUST = "bundle.needs-trust", Input, "Give the signer's public key with `--trust` or `ARMADA_RUN_TRUST`. A bundle from a registry is never used without one.";
    BAD_KEY = "bundle.bad-key", Input, "A key file cannot be read, or is not an ECDSA P-256 key in cosign's format.";
    PASSWORD = "bundle.password", Input, "The private key's password is wrong, or none was given. It comes from `COSIGN_PASSWORD`, or is asked for at a terminal.";
    EXISTS = "bundle.exists", Input, "`plugin keygen` never overwrites a key, and `plugin pull` writes only to a new or empty folder.";
    NOT_A_BUNDLE = "bundle.not-a-bundle", Input, "An `oci://` address holds something other than what `plugin push` uploads.";
    UNWRITABLE = "bundle.unwritable", Input, "A lock, a signature, a key or a pulled bundle could not be written.";
    UNPINNED = "bundle.unpinned", Warning, "A bundle is named by tag. Whoever can push may move a tag back to an older signed bundle, so name it by digest.";
    UNCHECKED = "bundle.unchecked", Warning, "A `--plugins` folder is signed, but no key is trusted, so only its lock was checked. Give the signer's public key with `--trust` or `ARMADA_RUN_TRUST`.";
    EMPTY = "bundle.empty", Warning, "A `--plugins` folder holds no plugin. Each plugin is a subfolder with `plugin.toml` and `plugin.wasm`.";
}
