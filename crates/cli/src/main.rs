fn main() -> std::process::ExitCode {
    priviot_cli::main(std::env::args_os().collect(), Vec::new()).into()
}
