//! A real Keystone, and the requests that Shipyard makes. It is one test, since Keystone is slow to
//! start and ends up stopped.

use jiff::{SignedDuration, Timestamp};

use super::web;
use crate::support::*;

const MARKER: &str = "7b6f0a52-1c1e-4c55-9d0b-3f1f5b0c8a11";
const RENDERED: &str = "/api/v1.0/revisions/3/rendered-documents";

struct Keystone {
    process: Option<Daemon>,
    port: Port,
    admin: String,
    project: String,
}

impl Keystone {
    fn start(s: &Sandbox) -> Self {
        let (port, log) = (must(Port::claim()), s.write("keystone/log", ""));
        let mut command = std::process::Command::new(tool(Tool::Keystone));
        command
            .arg(repository("tests/e2e/serve/run_keystone.py"))
            .arg(port.number().to_string());
        command.env("OS_KEYSTONE_CONFIG_DIR", s.path("keystone"));
        let mut process = must(Daemon::spawn(&command, &log));
        must(process.wait_for_port(&port));
        let mut keystone = Self {
            process: Some(process),
            port,
            admin: String::new(),
            project: String::new(),
        };
        keystone.admin = keystone.log_in("admin");
        keystone.project = keystone.call("GET", "projects?name=admin").send().json()["projects"][0]
            ["id"]
            .as_str()
            .unwrap()
            .into();
        keystone
    }

    fn call(&self, method: &str, path: &str) -> HttpCall {
        HttpCall::new(&self.port.to_string(), method, &format!("/v3/{path}")).token(&self.admin)
    }

    /// Makes a user, a role or the like, and returns its id.
    fn create(&self, kind: &str, fields: Value) -> String {
        let made = self
            .call("POST", &format!("{kind}s"))
            .json(json!({kind: fields}))
            .send();
        made.is(201).json()[kind]["id"].as_str().unwrap().to_owned()
    }

    fn add_user(&self, name: &str, role: &str) -> String {
        let user = self.create("user", json!({"name": name, "password": "pw"}));
        let known = self
            .call("GET", &format!("roles?name={role}"))
            .send()
            .json();
        let role = known["roles"][0]["id"]
            .as_str()
            .map_or_else(|| self.create("role", json!({"name": role})), String::from);
        self.call(
            "PUT",
            &format!("projects/{}/users/{user}/roles/{role}", self.project),
        )
        .send()
        .is(204);
        user
    }

    fn issue(&self, auth: Value) -> String {
        let issued = self
            .call("POST", "auth/tokens")
            .token("")
            .json(json!({"auth": auth}))
            .send();
        issued.is(201).headers["x-subject-token"].clone()
    }

    fn log_in(&self, name: &str) -> String {
        let domain = json!({"name": "Default"});
        self.issue(json!({
            "identity": {"methods": ["password"], "password": {"user": {"name": name, "domain": domain, "password": "pw"}}},
            "scope": {"project": {"name": "admin", "domain": domain}},
        }))
    }

    /// A token of this user that ends with the application credential that it comes from.
    fn short_lived(&self, user: &str, token: &str) -> String {
        let end = Timestamp::now() + SignedDuration::from_secs(15);
        let credential = json!({"name": "brief", "secret": "pw", "expires_at": end.strftime("%Y-%m-%dT%H:%M:%S").to_string()});
        let made = self
            .call("POST", &format!("users/{user}/application_credentials"))
            .token(token);
        let id = made
            .json(json!({"application_credential": credential}))
            .send()
            .is(201)
            .json()["application_credential"]["id"]
            .take();
        self.issue(json!({"identity": {"methods": ["application_credential"], "application_credential": {"id": id, "secret": "pw"}}}))
    }

    fn about(&self, method: &str, token: &str) -> HttpAnswer {
        self.call(method, "auth/tokens")
            .header("x-subject-token", token)
            .send()
    }
}

#[test]
fn keystone_decides_who_may_do_what_and_shipyard_deploys() {
    let s = Scenario::helm3();
    s.write_charts([&web()]);
    let mut keystone = Keystone::start(&s);
    keystone.add_user("armada", "service");
    let viewer_id = keystone.add_user("vera", "admin_ucp_viewer");
    keystone.add_user("max", "member");
    let [admin, viewer, member, revoked] =
        ["admin", "vera", "max", "admin"].map(|name| keystone.log_in(name));
    keystone.about("DELETE", &revoked).is(204);

    // Deckhand renders documents of every kind, each with an `id` and a `status`.
    let site = s.read("site.yaml");
    let mut documents = manifest::yaml::parse_stream(&site).unwrap();
    documents.push(
        json!({"schema": "deckhand/Passphrase/v1", "metadata": {"name": "db"}, "data": "hunter2"}),
    );
    let rendered = String::from_iter(documents.into_iter().map(|mut document| {
        (document["id"], document["status"]) = (json!(7), json!({"bucket": "site", "revision": 3}));
        format!("---\n{}", to_yaml(&document))
    }));
    let stranger = HttpServer::start(|_| Response::ok(""));
    let away = stranger.url("/");
    let deckhand = HttpServer::start(move |request| match request.path.as_str() {
        RENDERED => Response::ok(rendered.clone()),
        _ => Response::redirect(&away),
    });
    let service = keystone.create("service", json!({"name": "deckhand", "type": "deckhand"}));
    keystone.create(
        "endpoint",
        json!({"service_id": service, "interface": "internal", "url": deckhand.url("/api/v1.0")}),
    );

    let auth_url = format!("http://{}/v3", keystone.port);
    let login = "auth_type = password\nusername = armada\npassword = pw\nproject_name = admin\n\
                 user_domain_name = Default\nproject_domain_id = default\nmemcached_servers = unused:11211";
    s.write("etc/armada.conf", format!("[DEFAULT]\narmada_apply_roles = admin\n[keystone_authtoken]\nauth_url = {auth_url}\n{login}\n"));
    let start = || ApiServer::start(&s, s.armada(["serve", "--allow-path", "charts"]));
    let strict = start();
    let paste = "[pipeline:main]\npipeline = authtoken armada-api\n[filter:authtoken]\n\
                 paste.filter_factory = keystonemiddleware.auth_token:filter_factory\ndelay_auth_decision = True\n";
    s.write("etc/api-paste.ini", paste);
    let delaying = start();
    let validate = |server: &ApiServer, token: &str| {
        server
            .request("POST", "validatedesign")
            .token(token)
            .yaml(&site)
            .send()
    };
    let expiring = keystone.short_lived(&viewer_id, &viewer);
    for server in [&strict, &delaying] {
        validate(server, &expiring).is(200);
    }

    let shipyard = |method, route: &str| {
        let request = delaying.request(method, route).token(&admin);
        request
            .header("x-context-marker", MARKER)
            .header("x-end-user", "erin")
    };
    let (href, release) = (
        format!("deckhand+{}", deckhand.url(RENDERED)),
        s.release("web"),
    );
    delaying.request("GET", "health").token("").send().is(204);
    let commit = shipyard("POST", "validatedesign")
        .json(json!({"rel": "design", "href": href, "type": "application/x-yaml"}))
        .send();
    assert_eq!(
        commit.is(200).json()["details"],
        json!({"errorCount": 0, "messageList": []})
    );
    assert_eq!(
        shipyard("POST", "validatedesign")
            .json(json!({"href": href}))
            .send()
            .json()["status"],
        "Success"
    );
    let deploy = shipyard("POST", "apply?target_manifest=site")
        .json(json!({"hrefs": href, "overrides": []}))
        .send();
    assert_eq!(
        deploy.is(200).json()["message"]["install"],
        json!([release])
    );
    assert_eq!(s.status("web"), "deployed");
    let releases = shipyard("GET", "releases?target_manifest=site").send();
    assert_eq!(
        releases.is(200).json()["releases"][&s.namespace],
        json!([release])
    );
    shipyard("GET", &format!("test/{release}"))
        .send()
        .is(200)
        .says("PASSED");
    assert_eq!(
        shipyard("GET", "status").send().is(200).json()["tiller"]["state"],
        true
    );

    // Deckhand gets the service's token, and nobody else does.
    let service_token = deckhand.requests().pop().unwrap().headers["x-auth-token"].clone();
    assert_eq!(
        keystone.about("GET", &service_token).is(200).json()["token"]["user"]["name"],
        "armada"
    );
    for (url, why) in [
        (stranger.url("/api/v1.0/x"), "--allow-url"),
        (deckhand.url("/other"), "--allow-url"),
        (deckhand.url("/api/v1.0/moved"), "302"),
    ] {
        let refused = shipyard("POST", "validatedesign")
            .json(json!({"href": format!("deckhand+{url}")}))
            .send();
        assert_eq!(refused.is(400).says(why).json()["details"]["errorCount"], 1);
    }
    assert!(stranger.requests().is_empty());
    let log = delaying.process.output();
    assert!(
        log.contains(&format!(
            "marker=\"{MARKER}\" user=\"admin\" end_user=\"erin\""
        )),
        "{log}"
    );
    assert!(
        !log.contains(&admin) && !log.contains(&service_token),
        "{log}"
    );

    // With its own token revoked, the server logs in again.
    let service_token = deckhand.requests().pop().unwrap().headers["x-auth-token"].clone();
    keystone.about("DELETE", &service_token).is(204);
    wait_until("the token to expire", || {
        keystone.about("GET", &expiring).status == 404
    });
    for (server, no_token) in [(&strict, 401), (&delaying, 403)] {
        validate(server, &viewer).is(200);
        server
            .request("GET", &format!("releases?namespace={}", s.namespace))
            .token(&viewer)
            .send()
            .is(200);
        let forged = server
            .request("POST", "apply")
            .token(&viewer)
            .header("x-roles", "admin")
            .header("x-service-token", &admin);
        forged.yaml(&site).send().is(403).says("Action Forbidden");
        validate(server, &member).is(403);
        for token in ["", "malformed", &expiring, &revoked] {
            validate(server, token).is(no_token);
        }
    }
    let refused = strict.request("GET", "health").token("").send();
    assert_eq!(
        refused.is(401).headers["www-authenticate"],
        format!("Keystone uri=\"{auth_url}\"")
    );
    assert_eq!(refused.json()["error"]["title"], "Unauthorized");
    s.write(
        "etc/policy.yaml",
        format!(
            "admin_viewer: role:member and project_id:{}\n",
            keystone.project
        ),
    );
    validate(&strict, &member).is(200);

    let unseen = keystone.log_in("max");
    drop(keystone.process.take());
    for (server, down) in [(&strict, 503), (&delaying, 403)] {
        validate(server, &unseen).is(down);
        validate(server, &member).is(200);
    }
    delaying
        .request("GET", "health")
        .token(&unseen)
        .send()
        .is(204);
}
