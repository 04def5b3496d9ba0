//! `priviot-agent`: the security agent alone, to be measured.

fn main() -> std::process::ExitCode {
    priviot_enclave::main("priviot-agent", "priviot agent serve", priviot_agent::serve)
}
