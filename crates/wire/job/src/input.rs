//! A party's input on its way into the enclave: a signed greeting that opens an HPKE context, then
//! numbered batches under it. The length is signed, so the host cannot cut the input short.

use priviot_attest::{Trust, Verified};
use priviot_error::{
    Code, Result,
    setting::{ENGINE, MEMORY},
};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{
    Attestation, Digest, Identity, Job, PublicKeys, ReplyKey, SecretKey, Signature, decode, encode,
    identity::{ReceiveContext, seal_next},
};

const BATCH_BYTES: usize = 1 << 20;
const REPLY_LABEL: &[u8] = b"priviot 1 reply";

/// Keys that verified evidence binds to one job. Only these can be given an input.
#[derive(Debug)]
pub struct VerifiedEnclave {
    job: Digest,
    keys: PublicKeys,
    trust: Trust,
}

#[derive(Serialize, Deserialize)]
struct Greeting {
    role: u16,
    #[serde(with = "crate::bytes")]
    encapsulation: Vec<u8>,
    /// Lets the enclave refuse an input that it has no room for before it arrives.
    input_bytes: u64,
    signature: Signature,
}

fn context(job: Digest, role: u16, enclave: &PublicKeys, input_bytes: u64) -> Digest {
    let parts =
        [&job.0[..], &role.to_le_bytes(), &enclave.fingerprint().0, &input_bytes.to_le_bytes()];
    Digest::of("priviot 1 input", &parts)
}

fn reply_key(export: impl FnOnce(&mut [u8]) -> Result<(), hpke::HpkeError>) -> ReplyKey {
    let mut key = SecretKey([0; 32]);
    export(&mut key.0).expect("HKDF gives 32 bytes");
    ReplyKey(key)
}

fn greeting_digest(context: Digest, encapsulation: &[u8]) -> Digest {
    Digest::of("priviot 1 greeting", &[&context.0, encapsulation])
}

impl VerifiedEnclave {
    /// `verified` is the verdict on the evidence that came with `keys`.
    pub fn new(
        verified: &Verified,
        job: &Job,
        keys: &PublicKeys,
        nonce: &[u8; 32],
    ) -> Result<Self> {
        let found = verified.report_data();
        let expected = Attestation::report_data(job, keys, nonce);
        let cause = if found[32..] != expected[32..] {
            "the evidence does not answer this job's nonce, so it is old or replayed"
        } else if found[..32] != expected[..32] {
            "the evidence is for another job or other keys, so the job was altered on its way"
        } else {
            return Ok(Self { job: job.hash(), keys: keys.clone(), trust: verified.trust() });
        };
        Err(Code::TrustRefused
            .error(cause, format!("do not trust this server; use {}", ENGINE.to("local"))))
    }

    pub fn trust(&self) -> Trust {
        self.trust
    }

    pub fn keys(&self) -> &PublicKeys {
        &self.keys
    }

    /// Passes each message for the enclave to `send`, in order.
    pub fn send_input(
        &self,
        party: &Identity,
        role: u16,
        input: &[u8],
        mut send: impl FnMut(Vec<u8>) -> Result<()>,
    ) -> Result<ReplyKey> {
        let input_bytes = input.len() as u64;
        let context = context(self.job, role, &self.keys, input_bytes);
        let (encapsulation, mut sender) = self.keys.sender(context)?;
        let signature = party.sign(greeting_digest(context, &encapsulation));
        send(encode(&Greeting { role, encapsulation, input_bytes, signature }).to_vec())?;
        input.chunks(BATCH_BYTES).try_for_each(|batch| send(seal_next(&mut sender, batch)))?;
        Ok(reply_key(|key| sender.export(REPLY_LABEL, key)))
    }
}

/// The enclave's end.
pub struct InputReceiver {
    receiver: ReceiveContext,
    role: u16,
    greeting: Digest,
    input: Zeroizing<Vec<u8>>,
    input_bytes: usize,
}

fn refusal(what: &str) -> priviot_error::Error {
    Code::Tampered.error(
        format!("the enclave got {what} that the job's party did not send to it"),
        format!("the server altered or replayed it; try again, or use {}", ENGINE.to("local")),
    )
}

impl InputReceiver {
    pub fn new(
        job: &Job,
        enclave: &Identity,
        greeting: &[u8],
        input_bytes_max: usize,
    ) -> Result<Self> {
        let greeting: Greeting = decode("an input's greeting", greeting)?;
        let context = context(job.hash(), greeting.role, enclave.public(), greeting.input_bytes);
        let digest = greeting_digest(context, &greeting.encapsulation);
        let receiver = (job.parties.get(usize::from(greeting.role)))
            .filter(|party| party.signed(digest, &greeting.signature))
            .and_then(|_| enclave.receiver(context, &greeting.encapsulation))
            .ok_or_else(|| refusal("an input"))?;
        if greeting.input_bytes > input_bytes_max as u64 {
            return Err(Code::Limit.error(
                format!(
                    "an input takes {} MiB, too much of the job's memory",
                    greeting.input_bytes.div_ceil(1 << 20)
                ),
                format!(
                    "raise {MEMORY} to ten times that, or choose fewer devices or a shorter time"
                ),
            ));
        }
        let input_bytes = greeting.input_bytes as usize;
        Ok(Self {
            receiver,
            role: greeting.role,
            greeting: digest,
            input: Zeroizing::new(Vec::with_capacity(input_bytes)),
            input_bytes,
        })
    }

    pub fn role(&self) -> u16 {
        self.role
    }

    /// What the party signed to open this input.
    pub fn greeting(&self) -> Digest {
        self.greeting
    }

    pub fn is_complete(&self) -> bool {
        self.input.len() == self.input_bytes
    }

    pub fn reply_key(&self) -> ReplyKey {
        reply_key(|key| self.receiver.export(REPLY_LABEL, key))
    }

    pub fn receive(&mut self, batch: &[u8]) -> Result<()> {
        let batch =
            Zeroizing::new(self.receiver.open(batch, &[]).map_err(|_| refusal("a batch of keys"))?);
        if self.input.len() + batch.len() > self.input_bytes {
            return Err(refusal("a batch of keys"));
        }
        self.input.extend_from_slice(&batch);
        Ok(())
    }

    pub fn finish(self) -> Result<Zeroizing<Vec<u8>>> {
        if self.is_complete() { Ok(self.input) } else { Err(refusal("a shortened input")) }
    }
}
