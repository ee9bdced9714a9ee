//! The value source `vault`, against a real Vault in dev mode.

use crate::support::*;

const ROOT: &str = "root-token-4711";

struct Vault {
    _process: Daemon,
    port: Port,
}

impl Vault {
    fn start(s: &Sandbox) -> Self {
        let port = must(Port::claim());
        let server = s.program(tool(Tool::Vault)).args([
            "server",
            "-dev",
            "-dev-no-store-token",
            &format!("-dev-listen-address={port}"),
            &format!("-dev-root-token-id={ROOT}"),
        ]);
        let mut process = must(Daemon::spawn(&server.into_std(), &s.path("vault.log")));
        must(process.wait_until(|| s.read("vault.log").contains("Root Token:")));
        Self {
            _process: process,
            port,
        }
    }

    fn address(&self) -> String {
        format!("http://{}", self.port)
    }

    /// Vault's own client, as root.
    fn client(&self, s: &Sandbox, arguments: &str) -> Command {
        let command = s.program(tool(Tool::Vault)).args(arguments.split(' '));
        command
            .env("VAULT_ADDR", self.address())
            .env("VAULT_TOKEN", ROOT)
    }
}

#[test]
fn a_secret_is_read_with_a_token_or_a_kubernetes_login_and_never_shown() {
    let s = Scenario::helm3();
    let vault = Vault::start(&s);
    let admin = |arguments: &str| vault.client(&s, arguments).run().succeeds().stdout.clone();
    let command = |name: &str, items: Value| {
        s.write_charts([&Chart::new("web")
            .with(config_map("web"))
            .set("values_from", items)]);
        let allow = json!({"http": [vault.port.to_string()], "env": ["VAULT_*"]});
        s.add_document("armada-run/Plugin/v1", "vault", json!({"allow": allow}));
        s.command(name)
            .env("VAULT_ADDR", vault.address())
            .env("VAULT_TOKEN", ROOT)
    };
    let item = |with: Value| json!([{"plugin": "vault", "with": with, "at": "version"}]);
    let live = || s.kube.get("configmaps", "web")["data"]["version"].take();

    admin("kv put -mount=secret shop/web version=first-lantern");
    let whole = json!([
        {"plugin": "vault", "with": {"path": "shop/web"}},
        {"plugin": "vault", "with": {"path": "shop/none"}, "optional": true},
    ]);
    command("apply", whole.clone()).run().succeeds();
    assert_eq!(live(), "first-lantern");
    admin("kv put -mount=secret shop/web version=second-lantern");
    command("plan", whole)
        .arg("--exit-code")
        .run()
        .exits(3)
        .never_says("lantern");
    let pinned = item(json!({"path": "shop/web", "key": "version", "version": 1}));
    command("plan", pinned.clone())
        .arg("--exit-code")
        .run()
        .succeeds();

    command("apply", pinned)
        .env("VAULT_TOKEN", "wrong-token")
        .run()
        .exits(2)
        .says("permission denied");
    command("apply", item(json!({"path": "shop/wbe"})))
        .run()
        .exits(2)
        .says("there is no secret secret/shop/wbe");
    command("apply", item(json!({"path": "shop/web", "key": "versoin"})))
        .run()
        .exits(2)
        .says("its keys are: version");

    let typo = json!([{"plugin": "vault", "with": {"mount": "secrets", "path": "shop/web"}, "optional": true}]);
    command("apply", typo)
        .run()
        .exits(2)
        .says("no handler for route");

    let account = s.kube.service_account("deployer");
    let rules = json!([{"apiGroups": ["authentication.k8s.io"], "resources": ["tokenreviews"], "verbs": ["create"]}]);
    s.kube.grant("deployer", None, rules);
    let policy = r#"path "secret/data/shop/*" { capabilities = ["read"] }"#;
    vault
        .client(&s, "policy write shop -")
        .stdin(policy)
        .run()
        .succeeds();
    admin("auth enable kubernetes");
    admin(&format!(
        "write auth/kubernetes/config kubernetes_host={} kubernetes_ca_cert=@{} disable_local_ca_jwt=true",
        account.server(),
        account.certificate_authority().display(),
    ));
    admin(&format!(
        "write auth/kubernetes/role/shop bound_service_account_names=deployer bound_service_account_namespaces={} policies=shop",
        s.namespace
    ));
    let login = json!({"role": "shop", "jwt_env": "VAULT_JWT"});
    command(
        "apply",
        item(json!({"path": "shop/web", "key": "version", "kubernetes": login})),
    )
    .env_remove("VAULT_TOKEN")
    .env("VAULT_JWT", account.token())
    .run()
    .succeeds();
    assert_eq!(live(), "second-lantern");
    // Only the root token is left.
    assert_eq!(
        admin("list -format=yaml auth/token/accessors")
            .trim()
            .lines()
            .count(),
        1
    );
}
