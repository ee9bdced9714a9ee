//! Which proxy is used, if any.

use super::*;

#[test]
fn the_proxy_variables_mean_what_they_mean_to_kubectl() {
    let s = Scenario::helm3();
    let far = s.api.server().replace("127.0.0.1", &Proxy::hidden_host());
    let port = far.rsplit(':').next().unwrap();
    let user = json!({"token": s.api.token()});
    let with_port = format!("corp.example:{port}");
    // The server, `HTTPS_PROXY` or else `proxy-url`, `NO_PROXY`, and whether the proxy is used.
    let cases = [
        (s.api.server(), Some("http://"), "", false),
        (&far, Some("http://"), "", true),
        (&far, Some(""), "", true),
        (&far, Some("me:pr0xy%40word@"), "", true),
        (&far, Some("http://"), "other.example,", true),
        (
            &far,
            Some("http://"),
            "a.example, b.example c.example",
            true,
        ),
        (&far, Some("http://"), "<local>", true),
        (&far, Some("http://"), "orp.example,corp.example:1", true),
        (&far, Some("http://"), "corp.example", false),
        (&far, Some("http://"), "<local>, .CORP.example ,", false),
        (&far, Some("http://"), "*.corp.example", false),
        (&far, Some("http://"), &with_port, false),
        (&far, Some("http://"), "*", false),
        (&far, None, "corp.example", true),
        (s.api.server(), None, "127.0.0.1", true),
    ];
    for (server, prefix, no_proxy, is_proxied) in cases {
        for program in [kubectl, releases] {
            let proxy = Proxy::start();
            let mut cluster = json!({"server": server, "tls-server-name": "kubernetes"});
            let mut command = program(&s).env("NO_PROXY", no_proxy);
            match prefix {
                Some(prefix) => {
                    command = command.env("HTTPS_PROXY", proxy.url.replace("http://", prefix))
                }
                None => cluster["proxy-url"] = proxy.url.as_str().into(),
            }
            configure(&s, cluster, user.clone());
            let output = command.run();
            let case = format!("{server} {prefix:?} {no_proxy:?}: {output}");
            assert_eq!(proxy.saw("CONNECT"), is_proxied, "{case}");
            assert_eq!(
                output.status.success(),
                is_proxied || server != far,
                "{case}"
            );
            let has_login = prefix.is_some_and(|it| it.contains('@'));
            assert_eq!(proxy.saw("Basic bWU6cHIweHlAd29yZA=="), has_login, "{case}");
        }
    }
}
