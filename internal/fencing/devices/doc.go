// Package devices reads the device file, and talks to the fence devices that it names.
// Addresses, commands and passwords come from that file alone, and no password leaves this package.
//
// The text of the file is parsed into an inventory (inventory.go). The inventory, less the nodes whose entries or
// side files are bad, is a File (file.go). A Switchboard keeps the File up to date (switchboard.go).
//
// Each Device has a driver for its kind (redfish.go, agent.go). The Device adds what all kinds need: a timeout,
// a limit on wrong passwords (lockout.go), and errors without passwords (redact.go).
// A new kind of device is a file with its driver, and a line in kinds.
package devices
