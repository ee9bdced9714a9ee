//! A cluster that is far away, as it is from a CI job.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::compare::{BenchSite, Runner};
use crate::measure::{REPEATS, median, name_of, row, show, table};
use crate::support::*;

const ROUND_TRIP: Duration = Duration::from_millis(40);
const NAMESPACES: usize = 20;

pub fn run(size: usize, helm: Backend, runners: &[Runner]) {
    let title = format!(
        "{size} small releases in {NAMESPACES} namespaces, {} away, on {}",
        show(ROUND_TRIP),
        name_of(helm)
    );
    table(
        &title,
        &[
            "Runner",
            "Install",
            "Unchanged",
            "Unchanged, with no delay",
            "Round trips",
        ],
    );
    let site = BenchSite {
        namespaces: NAMESPACES,
        ..BenchSite::of(size)
    };
    for &runner in runners.iter().filter(|runner| **runner != Runner::Loop) {
        let s = Scenario::private(helm);
        let near = s.read("kubeconfig");
        let server = near
            .split("https://")
            .nth(1)
            .unwrap()
            .split('"')
            .next()
            .unwrap();
        s.write(
            "kubeconfig",
            near.replace(server, &delaying_proxy(server.to_owned())),
        );
        let install = show(site.deploy(&s, runner).time);
        if runner == Runner::Helmfile {
            row(&[
                "helmfile sync".into(),
                install,
                show(site.deploy(&s, runner).time),
                String::new(),
                String::new(),
            ]);
            continue;
        }
        let far = median(REPEATS, || site.deploy(&s, runner)).time;
        s.write("kubeconfig", near);
        let near = median(REPEATS, || site.deploy(&s, runner)).time;
        let trips = |time: Duration| time.div_duration_f64(ROUND_TRIP);
        let trips = format!(
            "{:.1} added; the whole run is as long as {:.1}",
            trips(far.saturating_sub(near)),
            trips(far)
        );
        row(&["armada-run".into(), install, show(far), show(near), trips]);
    }
}

/// Relays connections to `server`, and returns its own address.
fn delaying_proxy(server: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            // The kernel has answered TCP's handshake at once, so its round trip is added here.
            let connected = Instant::now() + ROUND_TRIP;
            if let Ok(server) = TcpStream::connect(&server) {
                let _ = relay(&client, &server, connected).and(relay(&server, &client, connected));
            }
        }
    });
    address
}

/// Passes on each chunk half a round trip after it came, without holding up those behind it.
fn relay(from: &TcpStream, to: &TcpStream, connected: Instant) -> io::Result<()> {
    let (mut from, mut to) = (from.try_clone()?, to.try_clone()?);
    to.set_nodelay(true)?;
    let (sender, chunks) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let _ = sender.send((
                Instant::now().max(connected) + ROUND_TRIP / 2,
                buffer[..length].to_vec(),
            ));
        }
    });
    thread::spawn(move || {
        for (due, chunk) in chunks {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&chunk)?;
        }
        to.shutdown(Shutdown::Write)
    });
    Ok(())
}
