//! Reads a secret from Vault's KV engine, version 2, with a token or a Kubernetes login.

mod settings;
#[cfg(test)]
mod tests;

use std::time::Duration;

use armada_run_sdk::prelude::*;

use settings::{KubernetesLogin, Settings, encoded};

const ATTEMPTS: u32 = 3;
const ATTEMPT_TIME: Duration = Duration::from_secs(8);
const PAUSE: Duration = Duration::from_millis(250);

struct Vault;
export_value_source!(Vault);

impl ValueSource for Vault {
    type Settings = Settings;

    fn check(with: &Settings) -> Result<Needs> {
        with.check()
    }

    fn fetch(host: &Host, _: &ValueSourceCall, with: Settings) -> Result<Supplied> {
        let mut client = Client {
            host,
            address: with.address(host)?,
            namespace: with.namespace.as_deref(),
            token: None,
        };
        client.token = Some(match &with.kubernetes {
            Some(login) => client.log_in(login)?,
            None => host.secret(with.token_env())?,
        });
        let value = client.read(&with);
        if with.kubernetes.is_some() {
            // Otherwise each item of each run would leave a lease behind. It expires anyway.
            drop(host.http(&client.request("POST", "auth/token/revoke-self")));
        }
        value.map(Supplied::secret)
    }
}

struct Client<'a> {
    host: &'a Host,
    address: String,
    namespace: Option<&'a str>,
    token: Option<String>,
}

impl Client<'_> {
    fn log_in(&self, login: &KubernetesLogin) -> Result<String> {
        let body = json!({"role": login.role, "jwt": self.host.secret(&login.jwt_env)?});
        let path = format!("auth/{}/login", encoded(&login.mount));
        let answer = self.send(&self.request("POST", &path).json(&body));
        let answer =
            answer.map_err(|error| error.context(format!("cannot log in as `{}`", login.role)))?;
        let token = answer["auth"]["client_token"].as_str();
        let token = token.ok_or_else(|| Error::failed("the login gave no token"))?;
        self.host.mask(token);
        Ok(token.into())
    }

    fn read(&self, with: &Settings) -> Result<Value> {
        let name = format!(
            "{}/{}",
            with.mount.trim_matches('/'),
            with.path.trim_matches('/')
        );
        let mut path = format!("{}/data/{}", encoded(&with.mount), encoded(&with.path));
        path.extend(with.version.map(|version| format!("?version={version}")));
        let mut answer = self.send(&self.request("GET", &path)).map_err(|error| match error.kind {
            ErrorKind::NotFound => Error::new(error.kind, format!("there is no secret {name}"))
                .hint("`mount` names a KV engine of version 2, and `path` is below it, without `data/`"),
            _ => error.context(format!("cannot read {name}")),
        })?;
        let Some(Value::Object(mut data)) = answer.pointer_mut("/data/data").map(Value::take)
        else {
            return Err(Error::failed(format!(
                "{name} is not in a KV engine of version 2"
            )));
        };
        let Some(key) = &with.key else {
            return Ok(data.into());
        };
        data.remove(key).ok_or_else(|| {
            let keys = Vec::from_iter(data.keys().map(String::as_str)).join(", ");
            Error::new(ErrorKind::NotFound, format!("{name} has no key `{key}`"))
                .hint(format!("its keys are: {keys}"))
        })
    }

    fn request(&self, method: &str, path: &str) -> Request {
        let mut request = Request::new(method, format!("{}/v1/{path}", self.address));
        for (name, value) in [
            ("x-vault-token", self.token.as_deref()),
            ("x-vault-namespace", self.namespace),
        ] {
            if let Some(value) = value {
                request = request.header(name, value);
            }
        }
        request.timeout(ATTEMPT_TIME)
    }

    fn send(&self, request: &Request) -> Result<Value> {
        let mut attempt = 1;
        loop {
            match self.host.http(request).and_then(answer) {
                Err(error)
                    if matches!(error.kind, ErrorKind::Unavailable | ErrorKind::TimedOut)
                        && attempt < ATTEMPTS => {}
                answer => return answer,
            }
            self.host.sleep(PAUSE * attempt);
            attempt += 1;
        }
    }
}

/// The body of a success, or else an error in Vault's words.
fn answer(response: Response) -> Result<Value> {
    let body = response.json::<Value>();
    let Err(mut error) = response.success() else {
        return body.map_err(|_| Error::failed("the answer is not Vault's JSON"));
    };
    // Vault gives an empty list of reasons for a missing secret, and the metadata of a deleted one.
    // Any other 404 is a wrong address or mount, which an `optional` item must not pass over.
    let is_missing = |body: &Value| {
        body["errors"].as_array().is_some_and(Vec::is_empty) || body["data"]["metadata"].is_object()
    };
    if error.kind == ErrorKind::NotFound && !body.as_ref().is_ok_and(is_missing) {
        error.kind = ErrorKind::Failed;
    }
    if let Some(reason) = body
        .as_ref()
        .ok()
        .and_then(|body| body["errors"][0].as_str())
    {
        error.message += &format!(": {}", Vec::from_iter(reason.split_whitespace()).join(" "));
    }
    Err(error)
}
