//! Which enclaves may be an agent.

use std::path::PathBuf;

use priviot_attest::Policy;
use priviot_edge::Verifier;
use priviot_error::{Code, Result};
use priviot_sdk::{Engine, trust::ShowPolicy};

use crate::{context::Context, output};

pub const SIMULATED: &str =
    "the simulator is no enclave: whoever runs the agent can read its key and all messages";

#[derive(clap::Args)]
pub struct TrustFlag {
    /// The enclaves to accept, as `priviot trust show --json` prints them [default: the home's]
    #[arg(long, value_name = "FILE")]
    trust: Option<PathBuf>,
}

impl TrustFlag {
    pub fn verifier(&self, context: &Context) -> Result<Verifier> {
        match (context.engine(), &self.trust) {
            (Some(Engine::InsecureSimulator), _) => {
                output::warn(SIMULATED);
                Ok(Verifier::InsecureSimulator)
            }
            (Some(Engine::Local), _) => Err(Code::Usage
                .error("an agent runs in an enclave, and never locally", "leave out --engine")),
            (_, Some(path)) => {
                let file = priviot_files::read(path, 16 << 20)?;
                priviot_json::parse("the trust policy", 1, &file, |error| {
                    let cause = format!("{} is no trust policy: {error}", path.display());
                    Code::BadInput.error(cause, "`priviot trust show --json` prints one")
                })
                .map(Verifier::Hardware)
            }
            (_, None) => match context.call()?.perform(ShowPolicy) {
                // With no home, nothing is trusted.
                Err(error) if error.code == Code::NotFound => {
                    Ok(Verifier::Hardware(Policy::default()))
                }
                policy => policy.map(Verifier::Hardware),
            },
        }
    }
}
