extension VaultOperation {
    package var logins: LoginUnlocker { LoginUnlocker(engine: engine) }

    package var ties: TieEditor { TieEditor(engine: engine) }

    package var passwords: PasswordFollower { PasswordFollower(engine: engine) }
}
