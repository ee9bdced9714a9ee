//! Releases, and Helm.

codes! {
    NO_BACKEND = "release.no-backend", Input, "No Helm 3 or 4 is installed and no Tiller is running. Install Helm 3.13.2 or later, or name it with `--helm`.";
    TWO_BACKENDS = "release.two-backends", Input, "Both Helm's storage and Tiller's hold these releases, as in the middle of a migration. Choose with `--backend`.";
    DRIVER = "release.driver", Input, "`HELM_DRIVER` names storage that cannot be read from the cluster. Use `secret` or `configmap`.";
    VALUES = "release.values", Input, "Helm cannot read these values: a key is longer than YAML allows.";
    NOT_FOUND = "release.not-found", Input, "No release has that name, or several do. `armada-run releases` lists them.";
    RENDER = "release.render", Failure, "The chart does not render with these values. Nothing was stored.";
    UNKNOWN_KIND = "release.unknown-kind", Failure, "The chart has an object whose API the cluster does not serve. Install its CRD in an earlier chart, or move the chart to a newer API version.";
    HOOK = "release.hook", Failure, "A hook of the chart failed or timed out. The next run tries again.";
    WRITE = "release.write", Failure, "An install, upgrade, rollback or uninstall failed. The message is the back end's own.";
    TIMEOUT = "release.timeout", Failure, "The back end ran out of time. Raise `wait.timeout`, or fix what it was waiting for.";
    TOO_LARGE = "release.too-large", Input, "One revision must fit in about 750 KiB once compressed. Leave files out with `.helmignore`, or split the chart.";
    RACE = "release.race", Failure, "Someone else changed the release at the same moment. Run again.";
    UNREADABLE = "release.unreadable", Failure, "A stored revision, or Helm's answer, cannot be decoded. `helm get all` shows whether Helm can read it.";
    PROTECTED = "release.protected", Failure, "The release is `protected`, and the step would have replaced or deleted it. Fix it by hand, or take `protected` out of its chart document.";
    UNINSTALLING = "release.uninstalling", Failure, "Someone began to uninstall the release and did not finish. Finish with `armada-run delete --releases NAME`, and the next run installs it afresh.";
    MISPLACED = "release.misplaced", Failure, "Tiller has a release of this name in another namespace, and cannot move it. Change the chart's `namespace` or `release`, or delete the release.";
    DRIFT = "release.drift", Failure, "Live objects differ from the release, in a way that is not safe to repair or that the chart says not to. The error gives the way on, and a `drift.ignore` entry that accepts the difference.";
    CRD = "release.crd", Failure, "A CRD in the chart's `crds/` folder cannot be applied without losing data, or the live one would drop a field of the release. Migrate the objects that are named, or set `upgrade.options.crds`.";
    DATA = "release.data", Failure, "Helm deletes a hook's object to make it again, and that would take data or another release with it. Make it an ordinary object of the chart.";
    OWNED = "release.owned", Failure, "A release of this name belongs to another Manifest, with another prefix or another chart. Rename one of them, or pass `--take-over`.";
    TEST = "release.test", Failure, "A chart test failed. The release stays deployed, and the next run tests it again.";
    IGNORED_HOOK = "release.ignored-hook", Warning, "The chart has a hook that this back end drops. Helm 3 and 4 drop `crd-install` (use the `crds/` folder) and `test-failure`.";
    SERVER_WARNING = "release.server-warning", Warning, "The API server warned about an object of the chart, often of a misspelt field that it dropped.";
    CRD_LEFT = "release.crd-left", Warning, "A CRD in the chart's `crds/` folder differs from the live one, which is left as it is. `upgrade.options.crds: force` applies it.";
    SHARED = "release.shared", Warning, "The release belonged to another Manifest, and this one has taken it over or deleted it. Cleanup goes by the new owner.";
    CRD_TO_COME = "release.crd-to-come", Warning, "The chart has custom resources whose CRD is not installed yet, so a dry run cannot check them.";
    NOT_RESTARTED = "release.not-restarted", Warning, "`recreate_pods` left a workload alone, because its update strategy is `OnDelete`. An `upgrade.post.delete` of its pods replaces them one at a time.";
}
