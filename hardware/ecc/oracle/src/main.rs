//! The p256 crate's answers, to hold the core to. Each line of input is a scalar and an
//! uncompressed SEC 1 point, in hex. Each line of output is their product, or why there is none.

use std::error::Error;
use std::io::stdin;

use p256::elliptic_curve::sec1::ToSec1Point;
use p256::{NonZeroScalar, PublicKey};

fn multiply(scalar: &[u8], point: &[u8]) -> String {
    let Ok(scalar) = NonZeroScalar::try_from(scalar) else {
        return "BAD_SCALAR".into();
    };
    let Ok(point) = PublicKey::from_sec1_bytes(point) else {
        return "BAD_POINT".into();
    };
    hex::encode((point.to_projective() * *scalar).to_affine().to_sec1_point(false))
}

fn main() -> Result<(), Box<dyn Error>> {
    for line in stdin().lines() {
        let line = line?;
        let (scalar, point) =
            line.split_once(' ').ok_or("expected a scalar, a space and a point")?;
        println!("{}", multiply(&hex::decode(scalar)?, &hex::decode(point)?));
    }
    Ok(())
}
