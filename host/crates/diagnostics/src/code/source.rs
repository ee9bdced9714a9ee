//! Chart sources and their cache.

codes! {
    UNKNOWN_TYPE = "source.unknown-type", Input, "A source's `type` is not built in, and no plugin claims it.";
    INVALID = "source.invalid", Input, "A source's `location`, `reference` or `sha256` is not one that its type accepts, or its chart has a Git LFS pointer in place of a file.";
    NOT_FOUND = "source.not-found", Input, "A source's file or git reference does not exist.";
    CHECKSUM = "source.checksum", Input, "An archive does not have the `sha256` that the site pins. Find out why it changed before you change the pin.";
    GIT = "source.git", Input, "git is not installed, or could not fetch a repository. Its own words follow.";
    LOCK = "source.lock", Input, "`armada.lock` is damaged, or no longer fits the site. Run `armada-run lock`.";
    KUSTOMIZE = "source.kustomize", Input, "Neither `kustomize` nor `kubectl` is installed, or it could not build a folder. Its own words follow.";
    CACHE = "source.cache", Warning, "The cache cannot be written, or held a damaged entry. The run downloads what it needs and goes on.";
}
