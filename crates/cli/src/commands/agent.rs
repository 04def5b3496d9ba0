mod device;

use std::{
    net::SocketAddr,
    path::PathBuf,
    process::{Command, Stdio},
};

use priviot_abe::{Document, TransformKey};
use priviot_attest::InsecureSimulator;
use priviot_edge::{CollateralSource, Host};
use priviot_error::{Code, Error, Result};
use priviot_host::WorkerCommand;
use priviot_sdk::Engine;
use priviot_server::command::Collateral;
use serde::Serialize;

use super::{
    abe::{AuthorityFlag, PublicFlag},
    agent_trust::SIMULATED,
};
use crate::{
    context::{AUTHORITY_PASSPHRASE, Context, HOME_PASSPHRASE, simulator},
    output,
};

#[derive(clap::Subcommand)]
pub enum Agent {
    /// Host an agent's enclave, which does the pairings for devices
    Serve(Serve),
    /// Be a device that sends messages under a policy
    Send(device::Send),
    /// Be a device that receives them
    Receive(device::Receive),
    /// Be an agent with no enclave, which does the pairings of `abe decrypt --via` and learns nothing
    Transform {
        /// From `priviot abe blind`
        #[arg(required = true, value_name = "FILE")]
        keys: Vec<PathBuf>,
        /// Port 0 takes any free one
        #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:7448")]
        listen: SocketAddr,
    },
    /// Be a simulated agent on standard input and output
    #[command(hide = true)]
    InsecureSimulator,
}

#[derive(clap::Args)]
pub struct Serve {
    /// Port 0 takes any free one
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:7447")]
    listen: SocketAddr,
    /// The command that starts `priviot-agent` in an enclave, on its standard input and output
    #[arg(long, value_name = "COMMAND")]
    enclave: Option<WorkerCommand>,
    #[command(flatten)]
    public: PublicFlag,
    #[command(flatten)]
    authority: AuthorityFlag,
    /// A folder in which to keep collateral [default: `collateral` in the home]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    #[command(flatten)]
    collateral: Collateral,
}

#[derive(Serialize)]
struct Listening {
    address: SocketAddr,
    /// Of the authority.
    #[serde(skip_serializing_if = "Option::is_none")]
    fingerprint: Option<String>,
}

impl Agent {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Serve(serve) => serve.run(context),
            Self::Send(send) => send.run(context),
            Self::Receive(receive) => receive.run(context),
            Self::Transform { keys, listen } => {
                priviot_program::start_log(context.json);
                let keys =
                    keys.iter().map(|path| TransformKey::read(path)).collect::<Result<_>>()?;
                let (listener, address) = priviot_edge::listen(listen)?;
                context.print(&Listening { address, fingerprint: None }, |_| {
                    format!("Serving at {address}. A reader adds --via {address} to `priviot abe decrypt`.")
                })?;
                priviot_edge::helper::serve(listener, keys);
                Ok(())
            }
            Self::InsecureSimulator => {
                priviot_enclave::simulate(priviot_agent::serve, &InsecureSimulator::default())
            }
        }
    }
}

impl Serve {
    fn worker(&self, context: &Context) -> Result<WorkerCommand> {
        match (&self.enclave, context.engine()) {
            (Some(command), _) => Ok(command.clone()),
            (None, Some(Engine::InsecureSimulator)) => {
                output::warn(SIMULATED);
                let mut command = simulator()?;
                command.arguments.insert(command.arguments.len() - 1, "agent".into());
                Ok(command)
            }
            (None, _) => Err(Code::Usage.error(
                "nothing says how to start the agent's enclave",
                "pass --enclave COMMAND; for development only, --engine insecure-simulator",
            )),
        }
    }

    pub fn run(self, context: &Context) -> Result<()> {
        priviot_program::start_log(context.json);
        let WorkerCommand { program, arguments } = self.worker(context)?;
        let bulletin = self.public.read(&self.authority, context)?;
        let cache = self
            .cache
            .map_or_else(|| context.home().map(|home| home.folder().join("collateral")), Ok)?;
        let collateral = self.collateral.fetcher(cache)?.map(|fetcher| -> CollateralSource {
            Box::new(move |evidence, now| fetcher.collateral(evidence, now))
        });
        let (listener, address) = priviot_edge::listen(self.listen)?;
        // It ends by itself when its standard input does, which is when this process has.
        let mut worker = (Command::new(&program).args(arguments))
            .env_remove(HOME_PASSPHRASE)
            .env_remove(AUTHORITY_PASSPHRASE)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|error| Error::file("start", program.as_ref(), &error))?;
        let to_worker = worker.stdin.take().expect("it is piped");
        let from_worker = worker.stdout.take().expect("it is piped");
        let host = Host::new(to_worker, from_worker, bulletin.parameters().id(), collateral)?;
        let fingerprint = bulletin.parameters().fingerprint();
        context.print(&Listening { address, fingerprint: Some(fingerprint.to_string()) }, |_| {
            format!("Serving at {address}, for the authority {fingerprint}.\nIt has no key until the authority runs: priviot abe provision")
        })?;
        Err(host.run(listener))
    }
}
