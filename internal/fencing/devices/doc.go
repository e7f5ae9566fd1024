// Package devices reads the device file, and talks to the fence devices that it names.
// Commands come from that file alone, and it alone says which Secrets and hosts may be read. No password leaves
// this package.
//
// The text of the file is parsed into an inventory (inventory.go). The inventory, less the nodes whose entries or
// side files are bad, is a File (file.go). A Switchboard keeps the File up to date (switchboard.go).
//
// Each Device has a driver for its kind (redfish.go, ipmi.go, agent.go). The Device adds what all kinds need:
// a timeout, a limit on wrong passwords (lockout.go), and errors without passwords (redact.go).
// A new kind of device is a file with its driver, and a line in kinds.
//
// The file may also point to Secrets (secrets.go) and to Metal3's BareMetalHosts (hosts.go), which a Cluster reads.
// Each host's BMC becomes a Device (hosts_devices.go) that tells Metal3 of each power-off (hosts_hold.go).
package devices
