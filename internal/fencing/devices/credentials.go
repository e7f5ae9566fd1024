package devices

import (
	"context"
)

// credentials are the fields of an entry that say how to log in: a Secret, or a user name and a password file.
type credentials struct {
	username     string
	passwordFile reference
	// secret is nil if the entry has no secretRef.
	secret *secret
}

// readCredentials takes the fields of a device, and the user name that is among them, if any.
func readCredentials(fields map[string]value, username string, files *sideFiles) (credentials, error) {
	passwordFile, err := files.addPasswordFile(fields["passwordFile"])
	if err != nil {
		return credentials{}, err
	}
	secretRef := fields["secretRef"]
	if secretRef.isNull() {
		return credentials{username: username, passwordFile: passwordFile}, nil
	}
	if username != "" || passwordFile.isGiven() {
		return credentials{}, secretRef.errorf("the Secret has the user name and password, so give neither beside it")
	}
	name, err := readSecretRef(secretRef)
	if err != nil {
		return credentials{}, err
	}
	return credentials{secret: files.secrets.named(name)}, nil
}

// readBMCCredentials is readCredentials for a device that takes a user name and a password only together.
func readBMCCredentials(settings value, fields map[string]value, files *sideFiles) (credentials, error) {
	username, err := fields["username"].text()
	if err != nil {
		return credentials{}, err
	}
	c, err := readCredentials(fields, username, files)
	if err != nil {
		return credentials{}, err
	}
	hasUsername := c.username != ""
	if hasUsername != c.passwordFile.isGiven() {
		return credentials{}, settings.errorf("want both username and passwordFile")
	}
	return c, nil
}

func (c credentials) hasPassword() bool { return c.secret != nil || c.passwordFile.isGiven() }

// loginAt returns the login for a host as it is now, so that a new password needs no restart.
func (c credentials) loginAt(ctx context.Context, host string) (login, error) {
	current, err := c.read(ctx)
	if err != nil {
		return login{}, err
	}
	l := login{account: current.username + "@" + host, username: current.username, password: current.password}
	if l.password != "" {
		l.secrets = []string{l.password}
	}
	return l, nil
}

// userPassword is a user name and its password.
type userPassword struct{ username, password string }

func (c credentials) read(ctx context.Context) (userPassword, error) {
	if c.secret != nil {
		return c.secret.read(ctx)
	}
	password, err := c.passwordFile.password()
	return userPassword{username: c.username, password: password}, err
}
