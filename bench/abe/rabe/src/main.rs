//! Usage: priviot-bench-rabe encrypt|decrypt COUNT, under an `and` of ten attributes.

use std::hint::black_box;

use rabe::{schemes::bsw, utils::policy::pest::PolicyLanguage::HumanPolicy};

const MESSAGE: [u8; 32] = [7; 32];

fn main() {
    let arguments: Vec<_> = std::env::args().collect();
    let names: Vec<_> = (0..10).map(|number| format!("a{number}")).collect();
    let policy = Vec::from_iter(names.iter().map(|name| format!("\"{name}\""))).join(" and ");
    let (public, master) = bsw::setup();
    let key = bsw::keygen(&public, &master, &Vec::from_iter(names.iter().map(String::as_str)));
    let encrypt = || bsw::encrypt(&public, &policy, HumanPolicy, &MESSAGE).expect("it encrypts");
    let key = key.expect("it issues a key");
    let sealed = encrypt();
    for _ in 0..arguments[2].parse().expect("a count") {
        match arguments[1].as_str() {
            "encrypt" => drop(black_box(encrypt())),
            _ => assert_eq!(bsw::decrypt(&key, &sealed).expect("it decrypts"), MESSAGE),
        }
    }
}
