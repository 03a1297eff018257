fn main() -> std::process::ExitCode {
    podgroup_controller::main()
}
