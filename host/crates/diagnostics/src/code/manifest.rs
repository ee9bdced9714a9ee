//! A site's documents, and overrides.

codes! {
    UNREADABLE = "manifest.unreadable", Input, "A site, a `--values` file, `armada.lock` or `armada.conf` could not be read. Check the path and its permissions.";
    ENCODING = "manifest.encoding", Input, "A file is not text in UTF-8, or in UTF-16 with a byte order mark. Save it as UTF-8.";
    SYNTAX = "manifest.syntax", Input, "A file is not valid YAML. The usual causes are indentation, a missing quote, and a template that was never expanded.";
    LIMIT = "manifest.limit", Input, "The input is beyond a limit on size, nesting, alias expansion or dependencies. The site reference lists the limits.";
    UNKNOWN_KEY = "manifest.unknown-key", Input, "A document has a key that its kind does not. Check the spelling and the indentation.";
    MISSING_KEY = "manifest.missing-key", Input, "A document lacks a key that it must have.";
    INVALID = "manifest.invalid", Input, "A key has a value of the wrong type, or one that Helm or Kubernetes would refuse.";
    UNKNOWN_NAME = "manifest.unknown-name", Input, "A document names a chart or a group that is not in the input. Fix the name, or pass the file that defines it.";
    DUPLICATE = "manifest.duplicate", Input, "Two charts would share one release, a chart is listed twice, two Manifest or Plugin documents share a name, two files define one chart or group differently, or two layered documents share a schema and a name.";
    CYCLE = "manifest.cycle", Input, "Charts depend on each other, or wait for each other, in a cycle; or layered documents do. The message shows it.";
    TARGET = "manifest.target", Input, "The input has no Manifest document, or has several and `--target-manifest` names none of them.";
    ENVIRONMENT = "manifest.environment", Input, "The input has several environments and `-e` names none of them, or the environment is bound to another kubeconfig context.";
    VARIABLE = "manifest.variable", Input, "A `${{ … }}` names no variable of the environment. Write `$${{` for the text itself.";
    VALUES_FROM = "manifest.values-from", Input, "A file or an environment variable that `values_from` names is missing or cannot be read, or `sops` could not decrypt a file.";
    HELMFILE = "manifest.helmfile", Input, "`helmfile build` failed, or the helmfile has a field that changes what is deployed and that armada-run does not carry out.";
    OVERRIDE = "manifest.override", Input, "A `--set`, `--set-json` or `--values` override is malformed or empty, or matches no document.";
    ENCRYPTED = "manifest.encrypted", Input, "A file or a value is encrypted with SOPS, where nothing decrypts it: name the file in `values_from`, or with `-f`. Or a document is encrypted with Pegleg, and `PEGLEG_PASSPHRASE` or `PEGLEG_SALT` is missing or wrong.";
    UNRENDERED = "manifest.unrendered", Input, "The documents are layered, or have Deckhand substitutions that were never made: pass `--site NAME` or `--layered`. Or a value is an unresolved `ref+…://` reference. `--allow-unrendered` lets all of these through.";
    LAYERING = "manifest.layering", Input, "A layered document has an unknown layer, selects the wrong parent, cannot replace its parent, or has an action whose path is not there; or the layering policy is missing.";
    SUBSTITUTION = "manifest.substitution", Input, "A substitution's source document or value is missing, or its destination cannot take the value.";
    OLD_SPELLING = "manifest.old-spelling", Warning, "A document uses a form from an earlier Armada. It still works, and the warning gives the modern form.";
    IGNORED = "manifest.ignored", Warning, "A key or a document has no effect. Correct it or remove it.";
    SHADOWED = "manifest.shadowed", Warning, "A key or a document is given twice. As in Armada, the last key wins, and the first document.";
    SURPRISING = "manifest.surprising", Warning, "A value or an override means what it meant to Armada, which may not be what it looks like. Quote a value to keep it as text.";
    SOURCE_TYPE = "manifest.source-type", Warning, "A `source.type` looks like a misspelling of a known one. A run refuses it unless a plugin claims it.";
}
