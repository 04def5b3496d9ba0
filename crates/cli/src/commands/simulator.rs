use priviot_error::Result;

/// The flags make evidence that an owner must refuse, for trying out a set-up.
#[derive(clap::Args)]
pub struct InsecureSimulator {
    /// Claim this measurement
    #[arg(long, value_name = "HEX", value_parser = |text: &str| <[u8; 32] as hex::FromHex>::from_hex(text))]
    measurement: Option<[u8; 32]>,
    /// Claim to be a debug enclave
    #[arg(long)]
    debug: bool,
}

impl InsecureSimulator {
    pub fn run(self) -> Result<()> {
        let measurement = self.measurement.unwrap_or(priviot_attest::SIMULATOR_MEASUREMENT);
        if priviot_enclave::simulate(
            priviot_enclave::serve,
            &priviot_attest::InsecureSimulator { measurement, debug: self.debug },
        )
        .is_err()
        {
            // The host has been told, or is gone. Printing it here would show it twice.
            std::process::exit(1);
        }
        Ok(())
    }
}
