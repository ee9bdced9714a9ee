//! Turns a request's token into an identity. Headers that state one, such as `X-Roles`, are ignored.

use std::path::{Path, PathBuf};

use axum::http::{HeaderMap, StatusCode};

use crate::answer::Answer;
use crate::conf::{AUTHTOKEN, ArmadaConf, read_text};
use crate::identity::Identity;
use crate::keystone::Keystone;
use diagnostics::{Error, Redactor, Result, code};
use fetch::{Env, net::sha256_hex};

/// How the server knows who is calling.
pub enum Authenticator {
    /// One token with the admin role. It is read for each request, so it can be rotated.
    TokenFile(PathBuf),
    Keystone {
        keystone: Box<Keystone>,
        /// `delay_auth_decision`: a caller with no good token is anonymous, and the policy decides.
        delays: bool,
    },
    /// `middleware = false` in `armada.conf`.
    Anonymous,
}

impl Authenticator {
    pub fn new(token_file: Option<&Path>, conf: &ArmadaConf, env: &Env) -> Result<Self> {
        if let Some(path) = token_file {
            return read_token(path).map(|_| Self::TokenFile(path.to_owned()));
        }
        let Some(keystone) = Keystone::new(conf, env)? else {
            let file = conf.folder.join("armada.conf");
            let hint = format!(
                "give --token-file FILE, or set `auth_url` and a service user under [keystone_authtoken] in {}",
                file.display()
            );
            return Err(Error::new(
                code::server::CONFIG,
                "the server has no way to tell who is calling",
            )
            .hint(hint));
        };
        if conf.flag("DEFAULT", "middleware")? == Some(false) {
            tracing::warn!("`middleware` is false in armada.conf, so every caller is anonymous");
            return Ok(Self::Anonymous);
        }
        let delays = conf
            .flag(AUTHTOKEN, "delay_auth_decision")?
            .unwrap_or(false);
        Ok(Self::Keystone {
            keystone: Box::new(keystone),
            delays,
        })
    }

    pub fn keystone(&self) -> Option<&Keystone> {
        match self {
            Self::Keystone { keystone, .. } => Some(keystone),
            Self::TokenFile(_) | Self::Anonymous => None,
        }
    }

    /// Whether `health`, `metrics` and `versions` need a token too.
    pub fn guards_every_route(&self) -> bool {
        matches!(self, Self::Keystone { delays: false, .. })
    }

    /// The caller, or the refusal. `redactor` learns a token only once it is found valid, so that
    /// an unauthenticated caller cannot choose what the log masks.
    pub async fn identify(
        &self,
        headers: &HeaderMap,
        redactor: &Redactor,
    ) -> Result<Identity, Answer> {
        let token = token_of(headers);
        let found = match (self, token) {
            (Self::Anonymous, _) | (_, None) => Ok(None),
            (Self::Keystone { keystone, .. }, Some(token)) => keystone.validate(token).await,
            (Self::TokenFile(path), Some(token)) => read_token(path).map(|ours| {
                // Digests, so that the time taken says nothing about the token.
                (sha256_hex(ours.as_bytes()) == sha256_hex(token.as_bytes())).then(|| Identity {
                    user_name: Some("token-file".into()),
                    roles: vec!["admin".into()],
                    ..Identity::default()
                })
            }),
        };
        if let Err(error) = &found {
            let hint = error
                .hint
                .as_ref()
                .map_or(String::new(), |hint| format!("; {hint}"));
            tracing::error!("{}", redactor.line(&format!("{error}{hint}")));
        }
        let challenge = match (found, self) {
            (Ok(Some(identity)), _) => {
                redactor.learn(token.unwrap_or_default());
                return Ok(identity);
            }
            (_, Self::Anonymous | Self::Keystone { delays: true, .. }) => {
                return Ok(Identity::default());
            }
            (Err(_), _) => {
                let message = "The token cannot be checked now; the server's log says why.";
                return Err(Answer::from_keystone(
                    StatusCode::SERVICE_UNAVAILABLE,
                    message,
                ));
            }
            (Ok(None), Self::Keystone { keystone, .. }) => {
                format!("Keystone uri=\"{}\"", keystone.public_url)
            }
            (Ok(None), Self::TokenFile(_)) => "Bearer".to_owned(),
        };
        let message = "The request needs a valid token in X-Auth-Token.";
        Err(Answer::from_keystone(StatusCode::UNAUTHORIZED, message)
            .header("www-authenticate", challenge))
    }
}

fn token_of(headers: &HeaderMap) -> Option<&str> {
    let header = |name| headers.get(name)?.to_str().ok();
    let bearer = || {
        let (scheme, token) = header("authorization")?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then_some(token)
    };
    let token = header("x-auth-token")
        .or(header("x-storage-token"))
        .or_else(bearer);
    token.map(str::trim).filter(|token| !token.is_empty())
}

fn read_token(path: &Path) -> Result<String> {
    let why = match read_text(path)
        .as_ref()
        .map(|text| text.as_deref().map(str::trim))
    {
        Ok(Some("")) => "it is empty".to_owned(),
        Ok(Some(token)) if token.bytes().all(|byte| byte.is_ascii_graphic()) => {
            return Ok(token.to_owned());
        }
        Ok(Some(_)) => "it holds more than one word of ASCII".to_owned(),
        Ok(None) => "there is no such file".to_owned(),
        Err(error) => error.to_string(),
    };
    let message = format!("cannot use the token file {}: {why}", path.display());
    Err(Error::new(code::server::CONFIG, message)
        .hint("make one with `openssl rand -hex 32 > FILE`"))
}
