//! `priviot-enclave`: the worker alone, to be measured.

fn main() -> std::process::ExitCode {
    priviot_enclave::main("priviot-enclave", "priviot serve", priviot_enclave::serve)
}
