//! Plugins and their sandbox.

codes! {
    DESCRIPTOR = "plugin.descriptor", Input, "A `plugin.toml` does not parse, or says something that is not allowed.";
    COMPONENT = "plugin.component", Input, "A `plugin.wasm` is not a component that this runner can load: it is another kind of file, too large, or built for another version of the interface. Rebuild it with `armada-run plugin build`.";
    MISSING_EXPORT = "plugin.missing-export", Input, "A plugin is used as, or claims to be, a kind whose interface its component does not export.";
    CONFLICT = "plugin.conflict", Input, "Two plugins have the same name or claim the same type. Load only one of them.";
    UNKNOWN = "plugin.unknown", Input, "The site names a plugin that is not loaded. Pass its parent folder to `--plugins`.";
    BAD_GRANT = "plugin.bad-grant", Input, "A `Plugin` document allows something that makes no sense, or pins another `plugin.wasm` than the one loaded.";
    NOT_GRANTED = "plugin.not-granted", Input, "A plugin needs something that the site has not granted. The error holds the `Plugin` document to review and add.";
    ENV_NOT_ALLOWED = "plugin.env-not-allowed", Input, "The site has a plugin read a variable that a grant cannot open. Under `--trust` and on the server, name it with `--allow-env` or `ARMADA_RUN_ALLOW_ENV`. `COSIGN_PASSWORD`, `ARMADA_RUN_BEARER_TOKEN`, `ARMADA_RUN_TOKEN`, `PEGLEG_PASSPHRASE` and `PEGLEG_SALT` are never readable.";
    SETTINGS = "plugin.settings", Input, "A plugin refused its `with`, or could not check it.";
    SOURCE = "plugin.source", Input, "A source plugin found no chart, or the archive that it named could not be fetched or has another digest.";
    VALUES = "plugin.values", Input, "A value source could not supply an item of `values_from`. Nothing has changed.";
    FAILED = "plugin.failed", Failure, "A plugin reported that it could not do its work.";
    BLOCKED = "plugin.blocked", Failure, "A gate has blocked a change. No flag skips a gate: fix what it names, or change the site's `gates`.";
    DENIED = "plugin.denied", Failure, "A plugin failed after it was refused something that it has not been granted, or that is never granted.";
    LIMIT = "plugin.limit", Failure, "A plugin was stopped at its limit of time, memory, stack, log output or message size.";
    CRASHED = "plugin.crashed", Failure, "A plugin panicked or trapped. This is a bug in the plugin: tell its author.";
    SCAFFOLD = "plugin.scaffold", Input, "`plugin new` could not create the folder, or `plugin update-sdk` could not write to it.";
    BUILD = "plugin.build", Input, "`plugin build` could not make a component. It needs cargo and a wasm32 target.";
    CASE = "plugin.case", Input, "`plugin test` found no cases, or one that it cannot read.";
    CASE_FAILED = "plugin.case-failed", Failure, "A plugin did not do what a case of `plugin test` expects.";
    WARNING = "plugin.warning", Warning, "A plugin warns of something, or carried on after it was refused something.";
    FINDING = "plugin.finding", Warning, "A gate has found something that does not block the change.";
    NOT_NOTIFIED = "plugin.not-notified", Warning, "An observer failed, or was too slow, so someone may not have been told of an event. The run's result is the same.";
    STALE = "plugin.stale", Warning, "`plugin test` is running a `plugin.wasm` that is older than its source. Build it again.";
    NOT_LOADED = "plugin.not-loaded", Warning, "The site has a `Plugin` document for a plugin that is not loaded, so its pin protects nothing and the types that it would claim are judged by the generic rule.";
    REPLACED = "plugin.replaced", Warning, "A loaded plugin has the name of an embedded one and replaces it. It inherits none of its grants.";
}
