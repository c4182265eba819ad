/// The release that this source belongs to.
package let mortiseVersion = "0.2.0"
