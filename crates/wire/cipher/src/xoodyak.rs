//! Xoodyak as in the final round, which absorbs the nonce together with the key.

use xoodyak::{XoodyakCommon, XoodyakKeyed};

use crate::mode::{Direction, keyed_mode};

keyed_mode!(Xoodyak, nonce: U16, tag: U16, crypt);

fn crypt(
    key: &[u8; 16],
    direction: Direction,
    nonce: &[u8; 16],
    associated_data: &[u8],
    message: &mut [u8],
) -> [u8; 16] {
    let mut cyclist =
        XoodyakKeyed::new(key, Some(nonce), None, None).expect("32 bytes fit in one block");
    cyclist.absorb(associated_data);
    match direction {
        _ if message.is_empty() => crypt_empty_block(&mut cyclist),
        Direction::Encrypt => cyclist.encrypt_in_place(message),
        Direction::Decrypt => cyclist.decrypt_in_place(message),
    }
    let mut tag = [0; 16];
    cyclist.squeeze(&mut tag);
    tag
}

/// The specification treats an empty message as one empty block. The crate would skip it.
fn crypt_empty_block(cyclist: &mut impl XoodyakCommon) {
    cyclist.up(None, 0x80);
    cyclist.down(None, 0x00);
}
