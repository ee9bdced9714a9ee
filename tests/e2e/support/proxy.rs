//! A proxy on loopback, for HTTP and SOCKS 5.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

/// An HTTP proxy, with CONNECT, that reaches only loopback.
pub struct Proxy {
    pub url: String,
    lines: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    pub fn start() -> Self {
        Self::serve(false)
    }

    /// One that opens a tunnel only for a client that gives some login.
    pub fn with_login() -> Self {
        Self::serve(true)
    }

    /// A name under `corp.example` that only this proxy takes for 127.0.0.1. Its first label is too
    /// long for DNS, so a client that goes directly fails without sending a query.
    pub fn hidden_host() -> String {
        format!("{}.corp.example", "a".repeat(64))
    }

    fn serve(needs_login: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let lines = Arc::<Mutex<Vec<String>>>::default();
        let log = Arc::clone(&lines);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let log = Arc::clone(&log);
                thread::spawn(move || relay(client, &log, needs_login));
            }
        });
        Self { url, lines }
    }

    /// Whether the first line of some request, or a header of a tunnel's, had this text.
    pub fn saw(&self, text: &str) -> bool {
        self.lines
            .lock()
            .unwrap()
            .iter()
            .any(|line| line.contains(text))
    }
}

fn relay(mut client: TcpStream, log: &Mutex<Vec<String>>, needs_login: bool) -> io::Result<u64> {
    let (mut from_client, mut line) = (BufReader::new(client.try_clone()?), String::new());
    match from_client.fill_buf()? {
        [5, ..] => line = socks_request(&mut from_client, &mut client)?,
        _ => drop(from_client.read_line(&mut line)?),
    }
    log.lock().unwrap().push(line.clone());
    let line = line.replace(&Proxy::hidden_host(), "127.0.0.1");
    let target = line
        .split(' ')
        .nth(1)
        .unwrap_or_default()
        .trim_start_matches("http://");
    let address = target
        .split('/')
        .next()
        .and_then(|it| it.parse::<SocketAddr>().ok());
    let address = address
        .filter(|it| it.ip().is_loopback())
        .ok_or(io::ErrorKind::InvalidInput)?;
    let mut server = TcpStream::connect(address)?;
    if line.starts_with("SOCKS") {
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    } else if line.starts_with("CONNECT") {
        let headers = (&mut from_client).lines().map_while(Result::ok);
        let headers: Vec<_> = headers.take_while(|it| !it.is_empty()).collect();
        let has_login = headers
            .iter()
            .any(|it| it.starts_with("Proxy-Authorization"));
        log.lock().unwrap().extend(headers);
        if needs_login && !has_login {
            let refusal = "HTTP/1.1 407 Login\r\nProxy-Authenticate: Basic realm=\"test\"\r\nConnection: close\r\n\r\n";
            return client.write_all(refusal.as_bytes()).map(|()| 0);
        }
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    } else {
        server.write_all(line.replace(&format!("http://{address}"), "").as_bytes())?;
    }
    let mut to_server = server.try_clone()?;
    thread::spawn(move || {
        io::copy(&mut from_client, &mut to_server).and_then(|_| to_server.shutdown(Shutdown::Write))
    });
    let copied = io::copy(&mut server, &mut client);
    client.shutdown(Shutdown::Both).and(copied)
}

/// Reads a request for an IPv4 address, with no login, and words it as `SOCKS ADDRESS`.
fn socks_request(from: &mut impl Read, to: &mut impl Write) -> io::Result<String> {
    let (mut greeting, mut request) = ([0; 2], [0; 10]);
    from.read_exact(&mut greeting)?;
    from.read_exact(&mut vec![0; greeting[1].into()])?;
    to.write_all(&[5, 0])?;
    from.read_exact(&mut request)?;
    let [.., a, b, c, d, high, low] = request;
    Ok(format!(
        "SOCKS {a}.{b}.{c}.{d}:{}",
        u16::from_be_bytes([high, low])
    ))
}
