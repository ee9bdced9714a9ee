//! Locks, signatures and keys, without a disk or a registry.

use std::path::Path;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::files::Files;
use super::*;
use diagnostics::{Result, code};
use fetch::net::sha256_hex;

const BACKUP: &str = r#"name = "backup"
version = "1.0.0"
[asks]
kube = [{ resources = ["jobs.batch"], verbs = ["get", "create"] }]
"#;

fn unsigned() -> Bundle {
    let files = |toml: &str| Files {
        toml: toml.into(),
        wasm: b"\0asm and so on".into(),
    };
    let notify = files("name = \"notify\"\nversion = \"0.1.0\"\n");
    let mut bundle = Bundle {
        origin: "plugins".into(),
        plugins: [("backup".into(), files(BACKUP)), ("notify".into(), notify)].into(),
        ..Bundle::default()
    };
    bundle.lock = Some(PluginLock::of(&bundle).unwrap().render().unwrap().into());
    bundle
}

fn trusting(pem: &str) -> Result<Trust> {
    let mut trust = Trust::default();
    trust.add(Path::new("ci.pub"), pem.as_bytes())?;
    Ok(trust)
}

fn sign(mut bundle: Bundle) -> (Bundle, Trust) {
    let key = SecretKey::generate().unwrap();
    bundle.signature = Some(bundle.signature_by(&key).unwrap().into());
    (bundle, trusting(&key.public().unwrap().to_pem()).unwrap())
}

static SIGNED: LazyLock<(Bundle, Trust)> = LazyLock::new(|| sign(unsigned()));

/// Made by cosign 3.0.4 over `hello` and a newline. Its S is in the upper half.
const COSIGN_KEY: &str = "-----BEGIN PUBLIC KEY-----
MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEuv80hjb7o8hO9auadNfIoR15PW6c
jHtEP4DP9j0m+d3Gc6ur+duSwStsdh0ZVJPASTfesDTOfqdkDA8csauxmQ==
-----END PUBLIC KEY-----
";
const COSIGN_SIGNATURE: &str = "MEUCIDki2DrxW9UubyAtRQBAtxLOzfdt7voYHCoGAVDNqQmeAiEAnQ0yY87UVSYcyroC38nfhZKkLmLECZjxwzUwUbeicmk=";

#[test]
fn a_high_s_signature_verifies_in_each_of_cosigns_forms() {
    let trust = trusting(COSIGN_KEY).unwrap();
    for text in [
        format!("{COSIGN_SIGNATURE}\n"),
        json!({"base64Signature": COSIGN_SIGNATURE}).to_string(),
        json!({"messageSignature": {"signature": COSIGN_SIGNATURE}}).to_string(),
    ] {
        let signature = signature::parse(text.as_bytes()).unwrap();
        assert!(trust.signer(b"hello\n", &signature).is_ok(), "{text}");
        assert!(trust.signer(b"hello", &signature).is_err(), "{text}");
    }
}

#[test]
fn attestations_and_keyless_signatures_are_refused_by_name() {
    for (json, word) in [
        (json!({"dsseEnvelope": {}}), "attestation"),
        (
            json!({"verificationMaterial": {"certificate": {}}}),
            "keyless",
        ),
    ] {
        let error = signature::parse(json.to_string().as_bytes()).unwrap_err();
        assert!(error.message.contains(word), "{error}");
    }
}

#[test]
fn a_public_key_survives_being_pasted() {
    let fingerprint = |text: &str| {
        let signature = signature::parse(COSIGN_SIGNATURE.as_bytes()).unwrap();
        let trust = trusting(text).unwrap();
        trust.signer(b"hello\n", &signature).unwrap().fingerprint()
    };
    for text in [
        format!("\u{feff}{}", COSIGN_KEY.replace('\n', "\r\n")),
        format!("# release key\n  {}", COSIGN_KEY.replace('\n', " \n\n  ")),
        COSIGN_KEY.replace('\n', " "),
    ] {
        assert_eq!(fingerprint(&text), fingerprint(COSIGN_KEY), "{text:?}");
    }
}

#[test]
fn a_file_without_a_usable_key_is_an_error_and_not_an_empty_list() {
    let ed25519 = key::to_pem(
        "PUBLIC KEY",
        &hex::decode(format!("302a300506032b6570032100{}", "11".repeat(32))).unwrap(),
    );
    for (text, word) in [
        ("", "no BEGIN"),
        (&ed25519, "Ed25519"),
        (&COSIGN_KEY.replace("PUBLIC", "PRIVATE"), "private key"),
        (&COSIGN_KEY.replace("uv80", "uv81"), "damaged"),
    ] {
        let error = trusting(text).unwrap_err();
        assert!(error.message.contains(word), "{error}");
    }
}

/// Signed locks and pinned digests are out in the world, so neither form may drift.
#[test]
fn the_stored_formats_stay_as_they_are() {
    let bundle = unsigned();
    insta::assert_snapshot!(String::from_utf8_lossy(bundle.lock_bytes().unwrap()), @r#"
    # Written by `armada-run plugin lock`. Any edit voids the signature.
    version = 1

    [plugins.backup]
    name = "backup"
    version = "1.0.0"
    toml_sha256 = "331d2022a6af8adff0392dae142de790746cb37c024b61ed6a184c41154842f8"
    wasm_sha256 = "65eafc7154d57def0aa7d3dc71e5e5fda77e200d003610ec913d355b33ced761"
    claims = []
    asks = [
        "kube: create jobs.batch",
        "kube: get jobs.batch",
    ]

    [plugins.notify]
    name = "notify"
    version = "0.1.0"
    toml_sha256 = "140db3d27458d6e38e909611386f6be6b2cd95b584d151ec377b35708768f887"
    wasm_sha256 = "65eafc7154d57def0aa7d3dc71e5e5fda77e200d003610ec913d355b33ced761"
    claims = []
    asks = []
    "#);
    let manifest = artifact::manifest(&bundle.pack().unwrap());
    insta::assert_snapshot!(sha256_hex(manifest.as_bytes()), @"fb297299e0e1323001537a8f35ec3915c043e864f1bb0af732a99c4035aecc2b");
}

#[test]
fn a_lock_of_a_later_version_asks_for_an_upgrade() {
    let error = PluginLock::parse(b"version = 2\nnovelty = true").unwrap_err();
    assert_eq!(error.code, code::bundle::LOCK_VERSION);
}

#[test]
fn a_signed_lock_that_hides_a_right_is_refused() {
    let mut bundle = unsigned();
    let mut lock = bundle.stored_lock().unwrap();
    lock.plugins.get_mut("backup").unwrap().asks.pop_first();
    bundle.lock = Some(lock.render().unwrap().into());
    let (mut bundle, trust) = sign(bundle);
    let errors = bundle.verify(&trust).unwrap_err();
    assert_eq!(
        errors[0].message,
        "plugins.lock does not say what backup/plugin.toml says"
    );
}

#[test]
fn converted_line_ends_are_refused_and_named() {
    let (mut bundle, trust) = (SIGNED.0.clone(), &SIGNED.1);
    let lock = String::from_utf8(bundle.lock.unwrap()).unwrap();
    bundle.lock = Some(lock.replace('\n', "\r\n").into());
    let errors = bundle.verify(trust).unwrap_err();
    assert!(errors[0].hint.as_ref().unwrap().contains("line ends"));
}

#[test]
fn a_layer_may_hold_only_a_bundles_files() {
    for folder in ["a/b", ".hidden", "with space"] {
        let mut bundle = unsigned();
        bundle.plugins.insert(folder.into(), Files::default());
        assert!(
            Bundle::unpack(&bundle.pack().unwrap(), String::new()).is_err(),
            "{folder}"
        );
    }
}

proptest! {
    #![proptest_config(Config { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_flipped_byte_in_any_file_is_refused(file: Index, at: Index, mask in 1_u8..) {
        let (mut bundle, trust) = (SIGNED.0.clone(), &SIGNED.1);
        let plugins = bundle.plugins.values_mut().flat_map(|it| [&mut it.toml, &mut it.wasm]);
        let mut files: Vec<_> = plugins.chain(&mut bundle.lock).chain(&mut bundle.signature).collect();
        let bytes = file.get_mut(files.as_mut_slice());
        *at.get_mut(bytes.as_mut_slice()) ^= mask;
        prop_assert!(bundle.verify(trust).is_err());
    }

    #[test]
    fn a_flipped_byte_in_a_layer_is_refused_or_falls_in_its_padding(at: Index, mask in 1_u8..) {
        let (bundle, trust) = &*SIGNED;
        let mut layer = bundle.pack().unwrap();
        *at.get_mut(&mut layer) ^= mask;
        if let Ok(mut pulled) = Bundle::unpack(&layer, bundle.origin.clone()) {
            prop_assert!(pulled == *bundle || pulled.verify(trust).is_err());
        }
    }
}

#[test]
fn the_untouched_bundle_verifies_after_a_round_trip() {
    let (bundle, trust) = &*SIGNED;
    let mut pulled = Bundle::unpack(&bundle.pack().unwrap(), bundle.origin.clone()).unwrap();
    assert_eq!(pulled.verify(trust).unwrap().plugins.len(), 2);
}
