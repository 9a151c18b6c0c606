# containerd runs this beside each container, with its directory, so that its log
# stays bounded while no controller runs. Descriptors 3 and 4 are the
# container's output, and 5 tells containerd that it is being read.
PATH=/usr/bin:/bin
cd "$1" || exit
# A reader of this pipe sees its end when the log is complete.
exec 6<>log.open
echo >&5
exec 5>&-
{
	cat <&3 &
	cat <&4
	wait
} | {
	while dd bs=1024 count=1024 of=log.0 2>/dev/null && [ -s log.0 ]; do
		[ ! -e log.1 ] || mv log.1 log.2
		mv log.0 log.1
	done
	# On a full disk lose the log, and not the container, which would block.
	cat >/dev/null
}
