package org.apache.beam.sdk.fn.server;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.apache.beam.model.pipeline.v1.Endpoints.ApiServiceDescriptor;
import org.apache.beam.vendor.grpc.v1p69p0.io.grpc.BindableService;
import org.apache.beam.vendor.grpc.v1p69p0.io.grpc.Server;
import org.apache.beam.vendor.grpc.v1p69p0.io.grpc.ServerInterceptors;
import org.apache.beam.vendor.grpc.v1p69p0.io.grpc.netty.NettyServerBuilder;

/**
 * Takes the place of Beam's class of this name, so that a service for "localhost" listens only there.
 *
 * <p>Beam's class opens every port on all interfaces, whatever host it is given, and whoever
 * reaches one can run code. There is no setting, and the runners call its static methods, so a
 * subclass would not be used. Its two epoll factories are left out, since no runner calls them.
 */
public abstract class ServerFactory {
  private static final String LOCALHOST = "localhost";
  private static final int SECONDS_BETWEEN_PINGS = 20; // the least that a client must leave

  /** Spells the address under which clients find a service. */
  public interface UrlFactory {
    String createUrl(String host, int port);

    static UrlFactory createDefault() {
      return (host, port) -> host + ":" + port;
    }
  }

  public abstract Server allocateAddressAndCreate(
      List<BindableService> services, ApiServiceDescriptor.Builder address) throws IOException;

  public abstract Server create(List<BindableService> services, ApiServiceDescriptor address)
      throws IOException;

  public static ServerFactory createDefault() {
    return createWithUrlFactory(UrlFactory.createDefault());
  }

  public static ServerFactory createWithUrlFactory(UrlFactory urls) {
    return createWithUrlFactoryAndPortSupplier(urls, () -> 0);
  }

  public static ServerFactory createWithPortSupplier(Supplier<Integer> ports) {
    return createWithUrlFactoryAndPortSupplier(UrlFactory.createDefault(), ports);
  }

  public static ServerFactory createWithUrlFactoryAndPortSupplier(
      UrlFactory urls, Supplier<Integer> ports) {
    return new ServerFactory() {
      @Override
      public Server allocateAddressAndCreate(
          List<BindableService> services, ApiServiceDescriptor.Builder address) throws IOException {
        Server server = serve(services, urls.createUrl(LOCALHOST, ports.get()));
        address.setUrl(urls.createUrl(LOCALHOST, server.getPort()));
        return server;
      }

      @Override
      public Server create(List<BindableService> services, ApiServiceDescriptor address)
          throws IOException {
        return serve(services, address.getUrl());
      }
    };
  }

  private static Server serve(List<BindableService> services, String hostAndPort)
      throws IOException {
    URI url = URI.create("//" + hostAndPort);
    // Beam names another host only for workers in Docker Desktop, which call from outside.
    InetAddress host = LOCALHOST.equals(url.getHost()) ? InetAddress.getLoopbackAddress() : null;
    NettyServerBuilder server =
        NettyServerBuilder.forAddress(new InetSocketAddress(host, url.getPort()))
            .maxInboundMessageSize(Integer.MAX_VALUE)
            .permitKeepAliveTime(SECONDS_BETWEEN_PINGS, TimeUnit.SECONDS);
    for (BindableService service : services) {
      // Services learn from this header which worker is calling.
      server.addService(
          ServerInterceptors.intercept(service, GrpcContextHeaderAccessorProvider.interceptor()));
    }
    return server.build().start();
  }
}
