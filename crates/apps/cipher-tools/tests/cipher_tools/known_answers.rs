use priviot_cipher::{Cipher, Key, Suite};
use priviot_cipher_tools::known_answers::{check, check_file, parse};
use priviot_error::{Code, Result};
use priviot_testdata::{needs_data, reference};
use sha2::{Digest, Sha256};

/// Each finalist's official file, and the first half of its SHA-256.
const FINALISTS: [(Cipher, &str, &str); 10] = [
    (Cipher::Ascon128V12, "ascon128_v1.2", "6d616b2ab817f391030ab3ba15dff37f"),
    (Cipher::Elephant, "elephant_dumbo_v2", "540321e90100b84c476e4ee2f433285f"),
    (Cipher::GiftCofb, "gift_cofb", "934e102dd868bf6094cce35c5cb1051f"),
    (Cipher::Grain128Aead, "grain128aead_v2", "3c0cac7bfc74093b0c484f0ad7e13c98"),
    (Cipher::Isap, "isap_a_128a_v2.0", "c1bd01c935a386d3709d31543a046076"),
    (Cipher::PhotonBeetle, "photon_beetle_aead128", "00c96e04de930cc89ecb6538d78289fc"),
    (Cipher::Romulus, "romulus_n_v1.3", "98b2ca3b1c985bfaaab1c92219f4dbf1"),
    (Cipher::Sparkle, "schwaemm256_128", "1bfdd3439c0b89441d77149d28e5c13d"),
    (Cipher::TinyJambu, "tinyjambu128_v2", "1d138e366e0896716f3570323f781d06"),
    (Cipher::Xoodyak, "xoodyak_round3", "6064e17e8ecba23bea6419d2e1da5004"),
];

/// What NIST's generator writes: every pair of lengths up to `longest`, of bytes that count up.
fn generate(suite: Suite, longest: usize) -> String {
    let counting = |length: usize| (0..length as u8).collect::<Vec<u8>>();
    let key = Key::new(counting(16).try_into().unwrap());
    let nonce = counting(suite.cipher().nonce_bytes());
    let mut text = String::new();
    for index in 0..(longest + 1).pow(2) {
        let plaintext = counting(index / (longest + 1));
        let data = counting(index % (longest + 1));
        let mut sealed = plaintext.clone();
        let mut tag = vec![0; suite.tag_bytes()];
        suite.encrypt(&key, &nonce, &data, &mut sealed, &mut tag).unwrap();
        sealed.extend(tag);
        let [key, nonce, plaintext, data, sealed] =
            [&key.expose()[..], &nonce, &plaintext, &data, &sealed].map(hex::encode_upper);
        text += &format!("Count = {}\nKey = {key}\nNonce = {nonce}\n", index + 1);
        text += &format!("PT = {plaintext}\nAD = {data}\nCT = {sealed}\n\n");
    }
    text
}

fn check_text(text: &str, cipher: Cipher) -> Result<usize> {
    check(&parse(text)?, cipher)
}

#[test]
fn each_finalist_writes_its_official_file() {
    let differing: Vec<_> = (FINALISTS.iter())
        .filter(|(cipher, _, digest)| {
            !hex::encode(Sha256::digest(generate(Suite::full(*cipher), 32))).starts_with(digest)
        })
        .collect();
    assert!(differing.is_empty(), "{differing:?}");
}

#[needs_data]
#[test]
fn every_official_record_passes() {
    let finalists = FINALISTS.map(|(cipher, name, _)| (cipher, format!("finalists/{name}")));
    let standard = (Cipher::AsconAead128, "sp800-232/ascon_aead128".into());
    for (cipher, name) in finalists.into_iter().chain([standard]) {
        let file = format!("ciphers/{name}.LWC_AEAD_KAT_128_{}.txt", 8 * cipher.nonce_bytes());
        let path = reference(&file);
        assert_eq!(check_file(&path, cipher), Ok(1089), "{name}");
    }
}

#[needs_data]
#[test]
fn every_long_record_passes() {
    for &cipher in Cipher::ALL {
        let path = reference(&format!("ciphers/long/{}.txt", cipher.name()));
        let records = std::fs::read_to_string(&path).unwrap().matches("Count").count();
        assert_eq!(check_file(&path, cipher), Ok(records), "{cipher:?}");
    }
}

#[test]
fn files_from_other_tools_are_read() {
    let text = generate(Suite::try_from((Cipher::Aes128Ccm, 8)).unwrap(), 1);
    for variant in [
        text.replace('\n', "\r\n"),
        text.replace("\n\n", "\n"),
        text.replace(" = ", "=").to_lowercase(),
        format!("# from the serial port\n{}", text.trim_end()),
    ] {
        assert_eq!(check_text(&variant, Cipher::Aes128Ccm), Ok(4), "{variant}");
    }
}

#[test]
fn a_bad_file_fails_and_says_where() {
    let text = generate(Suite::full(Cipher::TinyJambu), 1);
    for (text, cause) in [
        (String::new(), "the file has no records"),
        ("# nothing\n\n".into(), "the file has no records"),
        ("Count = 1\n".into(), "the record at line 1 has no Key"),
        ("Count = 1\nMsg = \n".into(), "line 2 is not a field"),
        (text.replacen("AD = \n", "", 1), "the record at line 1 has no AD"),
        (text.replacen("AD = \n", "PT = \n", 1), "line 5 repeats a field"),
        (text.replacen("AD = 00", "AD = 0", 1), "line 12 is not whole bytes"),
        (text.replacen("AD = 00", "AD = 01", 1), "3 of 4 records passed; in the record at line 8"),
        (text.replace("PT = 00", "PT = 01"), "the ciphertext differs from byte 0"),
        (text.replace("Key = 00", "Key = "), "Key has 15 bytes, and tinyjambu takes 16"),
        (text.replace("Nonce = ", "Nonce = 00"), "Nonce has 13 bytes, and tinyjambu takes 12"),
        (text.replace("CT = ", "CT = 00"), "tinyjambu does not allow a tag of 9 bytes"),
        (text.replace("PT = ", &format!("PT = {:020}", 0)), "CT is shorter than PT"),
        (text.replace("CT = ", &format!("CT = {:0600}", 0)), "CT is far longer than PT"),
    ] {
        let error = check_text(&text, Cipher::TinyJambu).unwrap_err();
        assert!(error.code == Code::BadInput && error.cause.contains(cause), "{error}");
    }
}

#[test]
fn the_wrong_ascon_is_pointed_out() {
    let text = generate(Suite::full(Cipher::Ascon128V12), 1);
    let error = check_text(&text, Cipher::AsconAead128).unwrap_err();
    assert!(error.cause.starts_with("0 of 4 records passed"), "{error}");
    assert_eq!(error.hint, "the file matches --cipher ascon-128-v1.2");
}

#[test]
fn a_missing_file_and_an_endless_one_are_refused() {
    let code = |path: &str| check_file(path.as_ref(), Cipher::Isap).unwrap_err().code;
    assert_eq!(code("no-such-file.txt"), Code::NotFound);
    assert_eq!(code("/dev/zero"), Code::Limit);
}
