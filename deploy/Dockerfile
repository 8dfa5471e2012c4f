# evstat alone. The context is a directory that holds the static binary:
#
#     buildah build -f deploy/Dockerfile -t evstat "$(dirname "$(tools/build-release | tail -n 1)")"
FROM scratch
COPY evstat /evstat
EXPOSE 9847
ENTRYPOINT ["/evstat"]
CMD ["serve", "--listen=0.0.0.0:9847", "--all-cpus"]
