//! The Kubernetes API.

codes! {
    KUBECONFIG = "cluster.kubeconfig", Input, "No usable kubeconfig or context was found. Name one with `--kubeconfig`, `KUBECONFIG` or `--kube-context`.";
    BAD_NAME = "cluster.bad-name", Input, "A name cannot be that of a Kubernetes object, namespace or type, so no request was made.";
    UNREACHABLE = "cluster.unreachable", Failure, "The API server did not answer. Check the address in the kubeconfig, and the network.";
    UNAUTHORIZED = "cluster.unauthorized", Failure, "The API server did not accept the credential. It may have expired, or be meant for another cluster.";
    FORBIDDEN = "cluster.forbidden", Failure, "The identity lacks an RBAC permission. The message names the verb, the resource and the namespace to grant.";
    NOT_FOUND = "cluster.not-found", Failure, "An object that a step needs does not exist.";
    CONFLICT = "cluster.conflict", Failure, "An object already exists, or someone else changed it at the same moment. Run again.";
    EXPIRED = "cluster.expired", Failure, "The API server dropped a long listing before it was read to the end, several times over. Run again.";
    REFUSED = "cluster.refused", Failure, "The API server refused a request, or answered with something unreadable. The message has its reason.";
}
