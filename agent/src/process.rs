//! Starts third-party programs.

use std::ffi::OsStr;
use std::process::Command;

/// The environment variables that contain broker passwords, or the paths of files that contain them.
const SECRET_VARIABLES: [&str; 4] =
    ["AMQP_URL", "AMQP_URL_FILE", "SLOTWISE_MANAGEMENT_URL", "SLOTWISE_MANAGEMENT_URL_FILE"];

/// Returns a command for `program` whose environment has no broker credentials.
pub(crate) fn create_command_without_secrets(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for variable in SECRET_VARIABLES {
        command.env_remove(variable);
    }
    command
}
