//! Tiller.

codes! {
    SETTINGS = "tiller.settings", Input, "Tiller's address is malformed, or a TLS file cannot be read or used.";
    NOT_FOUND = "tiller.not-found", Failure, "No ready Tiller pod was found. Name its namespace with `--tiller-namespace`, or its address with `--tiller-host`.";
    UNREACHABLE = "tiller.unreachable", Failure, "Tiller could not be reached, or the connection broke. A write that had begun may still be running inside Tiller; the next run finishes the work.";
    NO_ANSWER = "tiller.no-answer", Failure, "Tiller took the connection but did not answer in time. Read its log, and restart it if it hangs.";
    TLS = "tiller.tls", Failure, "Tiller refused our certificate, we refused Tiller's, or only one side speaks TLS. Check `--tls`, `--tls-verify` and their files.";
    VERSION = "tiller.version", Failure, "Tiller is not a version from 2.10 to 2.17, or it refused our version header. Upgrade Tiller.";
    STORAGE = "tiller.storage", Failure, "Tiller could not read or write its release records. Check its RBAC, its namespace and that namespace's quota.";
    CHART = "tiller.chart", Input, "Helm 2 cannot load this chart: it has `apiVersion: v2`, or a malformed `requirements.yaml` or `values.yaml`. Use a version made for Helm 2, or `--backend helm`.";
    EXISTS = "tiller.exists", Failure, "The chart has an object that already exists and is not this release's. Delete or rename it; Tiller cannot adopt objects.";
    IGNORED = "tiller.ignored", Warning, "The chart uses something of Helm 3's that Tiller passes over: a `crds/` folder, or the hook `test`.";
    NOT_FORCED = "tiller.not-forced", Warning, "`force` was left off, since Tiller would delete a volume claim whose change is refused.";
}
