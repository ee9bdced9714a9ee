//! `armada-run serve`, and plain HTTP requests to it or to any other server on loopback.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;

use super::{Command, PATIENCE, Running, Sandbox, Value};

/// A running `armada-run serve`, which is killed when this is dropped.
pub struct ApiServer {
    pub process: Running,
    /// `127.0.0.1:PORT`.
    pub address: String,
}

impl ApiServer {
    pub const TOKEN: &str = "the-token-in-the-file-4711";

    /// Starts `serve` on a free port, with the sandbox's `etc` as its configuration folder.
    #[track_caller]
    pub fn start(s: &Sandbox, serve: Command) -> Self {
        let serve = serve.env("OS_ARMADA_CONFIG_DIR", s.path("etc"));
        let mut process = serve.args(["--listen", "127.0.0.1:0"]).spawn();
        let port = |log: String| {
            let line = log
                .split_inclusive('\n')
                .find(|line| line.contains("listening on"))?;
            Some(line.strip_suffix('\n')?.split_once("://")?.1.to_owned())
        };
        process.wait_for_output("listening on");
        let address = super::wait_for("the address", || port(process.output()));
        Self { process, address }
    }

    /// The same, admitting [`Self::TOKEN`].
    #[track_caller]
    pub fn with_token_file(s: &Sandbox, serve: Command) -> Self {
        let file = s.write("token", format!("{}\n", Self::TOKEN));
        Self::start(s, serve.arg("--token-file").arg(file))
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// A request with [`Self::TOKEN`] for a route under `/api/v1.0`.
    pub fn request(&self, method: &str, route: &str) -> HttpCall {
        HttpCall::new(&self.address, method, &format!("/api/v1.0/{route}")).token(Self::TOKEN)
    }

    pub fn get(&self, route: &str) -> HttpAnswer {
        self.request("GET", route).send()
    }

    pub fn post_yaml(&self, route: &str, yaml: &str) -> HttpAnswer {
        self.request("POST", route).yaml(yaml).send()
    }

    /// Its open descriptors.
    pub fn descriptors(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/fd", self.process.id()))
            .unwrap()
            .count()
    }
}

/// A request under construction.
#[must_use]
pub struct HttpCall {
    address: String,
    line: String,
    headers: BTreeMap<String, String>,
    body: Vec<u8>,
}

impl HttpCall {
    pub fn new(address: &str, method: &str, path: &str) -> Self {
        let call = Self {
            address: address.to_owned(),
            line: format!("{method} {path} HTTP/1.1"),
            headers: BTreeMap::new(),
            body: Vec::new(),
        };
        call.header("host", address).header("connection", "close")
    }

    /// Sets a header, or with an empty value removes it.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.to_lowercase(), value.to_owned());
        self.headers.retain(|_, value| !value.is_empty());
        self
    }

    pub fn token(self, token: &str) -> Self {
        self.header("x-auth-token", token)
    }

    pub fn body(mut self, content_type: &str, body: &str) -> Self {
        self.body = body.into();
        self.header("content-type", content_type)
            .header("content-length", &body.len().to_string())
    }

    pub fn yaml(self, yaml: &str) -> Self {
        self.body("application/x-yaml", yaml)
    }

    pub fn json(self, json: Value) -> Self {
        self.body("application/json", &json.to_string())
    }

    /// Sends it, and leaves the answer unread.
    pub fn begin(self) -> TcpStream {
        let headers = self
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"));
        let head = format!("{}\r\n{}\r\n", self.line, String::from_iter(headers));
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream
            .write_all(&[head.as_bytes(), &self.body].concat())
            .unwrap();
        stream
    }

    pub fn send(self) -> HttpAnswer {
        HttpAnswer::read(self.begin())
    }
}

#[derive(Debug)]
#[must_use = "assert its status"]
pub struct HttpAnswer {
    pub status: u16,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl HttpAnswer {
    /// Reads until the server closes the connection.
    pub fn read(mut stream: TcpStream) -> Self {
        let mut text = String::new();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").expect("an answer");
        let headers = head.lines().filter_map(|line| line.split_once(": "));
        Self {
            status: head[9..12].parse().unwrap(),
            headers: headers
                .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
                .collect(),
            body: body.to_owned(),
        }
    }

    #[track_caller]
    pub fn is(&self, status: u16) -> &Self {
        assert_eq!(self.status, status, "{}", self.body);
        self
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(
            self.body.contains(text),
            "expected {text:?} in {}",
            self.body
        );
        self
    }

    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        assert!(
            !self.body.contains(text),
            "did not expect {text:?} in {}",
            self.body
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("expected JSON: {self:?}"))
    }
}
